#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# system-image.sh HOME PACKAGE...
# Installs Debian from the repository HOME/pool, with HOME/files on top. Leaves
# the disk, its kernels and dpkg's status in HOME.
set -eu

[ "$(id -u)" -eq 0 ] || exec sudo "$0" "$@"

home=$1
shift
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

mmdebstrap --quiet --variant=apt --include="$*" --dpkgopt=force-unsafe-io \
	--aptopt='APT::Sandbox::User "root"' \
	--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr \
	--essential-hook="cp -r '$home/files/.' '$root'" \
	'' "$root" "deb [trusted=yes] copy://$home/pool ./"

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
