"""Where the measured programs are, on the host that benches/run has put into namespaces of its own."""

from pathlib import Path

from commands import shell

REPO = Path(__file__).resolve().parent.parent
BUILD_DIR = REPO / "target/release"
OCFKIT = BUILD_DIR / "ocfkit"
# Here benches/run builds the agents of the commit $RELEASE.
RELEASE_BUILD_DIR = REPO / "target/releases/release"
AGENTS_DIR = "/usr/lib/ocf/resource.d"


def mount_empty_run() -> None:
    """Keeps the agents' state files out of the real /run."""
    shell("mount -t tmpfs tmpfs /run; mkdir /run/resource-agents")
