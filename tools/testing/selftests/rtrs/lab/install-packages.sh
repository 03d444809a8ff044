#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Installs the Debian packages that the lab needs and the host lacks, or else
# those that are named. None of them is a kernel.
set -eu

packages="
	bc binutils bison flex gcc libc6-dev libelf-dev libssl-dev make perl xz-utils
	busybox-static cpio kmod python3 util-linux
	dmsetup e2fsprogs fdisk fio iproute2 keyutils trace-cmd xfsprogs
	ibverbs-providers ibverbs-utils libibverbs-dev librdmacm-dev rdmacm-utils
	libkeyutils-dev libsmartcols-dev libtraceevent-dev libtracefs-dev pkgconf groff-base
	clang libclang-rt-dev flake8 mypy python3-sphinx shellcheck spin
"

# What those provide, for a host that has other packages. apt fetches the kernels and QEMU.
programs="
	apt-get dpkg-deb bc bison flex gcc make perl xz busybox cpio depmod python3
	setpriv dmsetup mke2fs fio ip rdma keyctl trace-cmd pkg-config groff
	clang flake8 mypy sphinx-build shellcheck spin
"

apt_get() {
	set -- env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=600 "$@"
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
	lacking=
	for program in $programs; do
		(PATH=$PATH:/usr/sbin && command -v "$program") >/dev/null ||
			lacking="$lacking $program"
	done
	echo "The lab runs on Debian 12 and 13. This host lacks:${lacking:- dpkg-query}" >&2
	exit 1
fi

[ $# -eq 0 ] || packages=$*
installed=$(dpkg-query -W -f '${db:Status-Status}:${Package} ')
set --
for package in $packages; do
	case " $installed" in
	*" installed:$package "*) ;;
	*) set -- "$@" "$package" ;;
	esac
done

if [ $# -gt 0 ]; then
	echo "Installing: $*"
	apt_get update
	apt_get install -y --no-install-recommends "$@"
fi
