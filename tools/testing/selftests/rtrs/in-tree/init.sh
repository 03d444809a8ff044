#!/usr/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# The only program of a kernel with RTRS and RNBD built in: it maps a RAM disk
# from itself. Its end is a panic, which ends the guest.
set -e

export PATH=/usr/bin:/usr/sbin
/usr/bin/busybox --install -s /usr/bin
mkdir -p /dev /sys
mount -t devtmpfs dev /dev
mount -t sysfs sys /sys

ip link set lo up
ip address add 192.0.2.1/24 dev dummy0
ip link set dummy0 up
rdma link add rxe0 type rxe netdev dummy0
echo sessname=s path=ip:192.0.2.1 device_path=/dev/ram0 >/sys/class/rnbd-client/ctl/map_device

grep . /sys/module/rtrs_*/parameters/* /sys/module/rnbd_*/parameters/*
grep -H . /sys/class/rtrs-*/s/protocol /sys/kernel/rtrs-server/sessions
ls /dev/rtrs-perf
dd if=/usr/bin/busybox of=/data bs=64k count=16
dd if=/data of=/dev/rnbd0 bs=64k oflag=direct
dd if=/dev/rnbd0 bs=64k count=16 iflag=direct | cmp - /data
echo the data is intact
# Let the console drain.
sleep 1
