#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# system-image.sh ROOT HOME
# Makes a guest's disk of the Debian in ROOT. Leaves it, its kernels and dpkg's
# status in HOME.
set -eu

root=$1
home=$2

systemctl --quiet --root="$root" enable lab-agent.service lab-network.service
# Periodic chores would only take an emulated CPU from the test.
rm -f "$root"/etc/systemd/system/timers.target.wants/*
rm -f "$root/etc/hostname" "$root/etc/resolv.conf"
echo 'deb [trusted=yes] file:/srv/packages ./' >"$root/etc/apt/sources.list"
mkdir "$root/srv/packages"

mke2fs -q -F -t ext4 -d "$root" "$home/disk" 12G
install -m 644 -t "$home" "$root"/boot/vmlinuz-* "$root"/boot/initrd.img-* \
	"$root/var/lib/dpkg/status"
chown --reference="$home" "$home"/*
