"""Where the measured programs are, on the host that benches/run has put into namespaces of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from commands import shell

REPO = Path(__file__).resolve().parent.parent
BUILD_DIR = REPO / "target/release"
OCFKIT = BUILD_DIR / "ocfkit"
# Here benches/run builds the programs of the commit $RELEASE.
RELEASE_BUILD_DIR = REPO / "target/releases/release"
RELEASE_OCFKIT = RELEASE_BUILD_DIR / "ocfkit"
AGENTS_DIR = "/usr/lib/ocf/resource.d"


def mount_empty_run() -> None:
    """Keeps the agents' state files out of the real /run."""
    shell("mount -t tmpfs tmpfs /run; mkdir /run/resource-agents")


@contextmanager
def real_run_dir() -> Iterator[None]:
    """Agents in sandboxes need the directories that their packages have made in /run."""
    shell("umount /run")
    try:
        yield
    finally:
        mount_empty_run()
