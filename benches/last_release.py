"""This commit beside the one in $RELEASE: the README's first command, and a monitor of the SDK's `dummy` agent."""

import os
import re
from pathlib import Path
from statistics import median

from commands import SUCCESS, Command, compare_times, peak_megabytes, shell, time_once
from figures import print_comparison
from host import BUILD_DIR, RELEASE_BUILD_DIR, REPO
from sdk import install, monitor_of_running

COLD_ROUNDS = 3


def time_first_command(commit: str, clone: Path) -> float:
    """From a cold clone, with its crates already downloaded."""
    shell(f"git clone --quiet {REPO} {clone}; git -C {clone} checkout --quiet {commit}")
    readme = (clone / "README.md").read_text()
    first_command = re.findall(r"^    (cargo run .*)", readme, re.MULTILINE)[0]
    env = {"CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": "target"}
    return time_once(Command(first_command, expect=SUCCESS, env=env, cwd=clone))


def measure() -> None:
    release = os.environ["RELEASE"]
    our_monitor = monitor_of_running(install(BUILD_DIR / "dummy"))
    their_monitor = monitor_of_running(install(RELEASE_BUILD_DIR / "dummy"))
    ours, theirs = compare_times([our_monitor, their_monitor], rounds=40, runs=20)
    print_comparison("dummy monitor", 1000 * ours, release, 1000 * theirs, "ms")
    print_comparison("  its memory", peak_megabytes(our_monitor), release, peak_megabytes(their_monitor), "MB")

    our_times: list[float] = []
    their_times: list[float] = []
    for number in range(COLD_ROUNDS):
        our_times.append(time_first_command("HEAD", Path(f"current-{number}")))
        their_times.append(time_first_command(release, Path(f"released-{number}")))
    print_comparison("the README's first command", median(our_times), release, median(their_times), "s")
