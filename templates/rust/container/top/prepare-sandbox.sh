#!/bin/sh
# `ocfkit check` runs this in its sandbox, with a scratch directory.
scratch=${1:-}
if [ "$scratch" != /ocfkit/dir ]; then
	echo "This replaces podman's configuration, so it runs only in a sandbox of ocfkit." >&2
	exit 1
fi

# The sandbox can neither stack file systems nor make devices, so podman must do without.
mkdir -p /etc/containers
cat >/etc/containers/storage.conf <<'END'
[storage]
driver = "vfs"
graphroot = "/var/lib/containers/sandbox"
runroot = "/run/containers/sandbox"
END
cat >/etc/containers/containers.conf <<'END'
[containers]
cgroups = "disabled"
default_ulimits = []
log_driver = "k8s-file"
volumes = ["/dev:/dev"]

[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END

# A demo image, from a static BusyBox. The sandbox has no network, so for your own image run
# `podman save -o FILE` beforehand, and `podman load -i FILE` here.
install -D "$(command -v busybox)" "$scratch/image/busybox"
echo hello >"$scratch/image/index.html"
cat >"$scratch/image/serve" <<'END'
trap exit TERM
/busybox httpd -f -p "$PORT" &
wait
END
tar -C "$scratch/image" -c . | podman import --change 'CMD ["/busybox", "sh", "/serve"]' - localhost/demo
