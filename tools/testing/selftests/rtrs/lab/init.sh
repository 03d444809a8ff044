#!/busybox/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# A guest's first process. The root is in memory, with busybox and the kernel's
# modules; the host's programs and the lab's files are mounted in, read-only.
set -e

export PATH=/busybox:/usr/sbin:/usr/bin HOME=/tmp
/busybox/busybox --install -s /busybox
mkdir -p /dev /proc /sys /host /run /tmp /mnt /var/lib/rnbd
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
ln -s /proc/self/fd /dev/fd
echo /busybox/modprobe >/proc/sys/kernel/modprobe
modprobe -a virtio_pci virtio_console 9pnet_virtio 9p configfs
mount -t configfs config /sys/kernel/config
mount -t debugfs debug /sys/kernel/debug
mount -t tracefs trace /sys/kernel/tracing

mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
while read -r directory; do
	mkdir -p "$directory"
	mount -o bind "/host$directory" "$directory"
done </shared
ln -s usr/bin usr/sbin usr/lib64 /
ln -s /usr/lib/x86_64-linux-gnu /usr/lib/terminfo /lib

# See fio_stubs.py.
printf '#!/busybox/sh\nLD_LIBRARY_PATH=/fio-stubs exec /usr/bin/fio "$@"\n' >/busybox/fio
chmod +x /busybox/fio

cd /tmp
until [ -e /dev/vport0p1 ]; do sleep 0.1; done
/agent /dev/vport0p1 /busybox/sh
