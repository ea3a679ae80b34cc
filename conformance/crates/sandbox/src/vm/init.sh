#!/bin/busybox sh
# shellcheck shell=dash
# The first process of a guest. Its variables come from /settings.
set -e
/bin/busybox --install -s /bin
# shellcheck source=/dev/null
. /settings
mount -t proc proc /proc
for module in /modules/*; do [ ! -e "$module" ] || insmod "$module"; done
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t devtmpfs devtmpfs /host/dev

# The root is read-only, so what ocfkit adds lies in /dev.
mkdir /host/dev/.ocfkit
ln -s "${program:?}" "/host/dev/.ocfkit/${program_name:?}"
ln -s "${tree:?}" /host/dev/.ocfkit/kernel
printf '#!/bin/sh\nexec %s -d /dev/.ocfkit/kernel "$@"\n' "${modprobe:?}" >/host/dev/.ocfkit/modprobe
chmod +x /host/dev/.ocfkit/modprobe
echo /dev/.ocfkit/modprobe >/proc/sys/kernel/modprobe
# Cases share the network, and one must not find its port still taken by the last.
echo 0 >/proc/sys/net/ipv4/tcp_max_tw_buckets
exec switch_root /host "/dev/.ocfkit/$program_name"
