"""One monitor of the SDK's `dummy` agent, beside the shell agent Dummy and an empty Rust program."""

import re
import shutil
import tempfile
from pathlib import Path

from commands import SUCCESS, Command, compare_times, peak_megabytes, shell
from figures import print_comparison
from host import AGENTS_DIR, BUILD_DIR, REPO

STATIC_LINKING = "-C target-feature=+crt-static"


def monitor_of_running(agent: Path | str) -> Command:
    """For an agent whose resource is running while its state file exists."""
    state_file = Path("state").resolve()
    state_file.touch()
    env = {
        "OCF_ROOT": "/usr/lib/ocf",
        "OCF_RESOURCE_INSTANCE": "test",
        "OCF_RESKEY_state": str(state_file),
        "OCF_RESKEY_CRM_meta_interval": "10000",
    }
    return Command(f"{agent} monitor", expect=SUCCESS, env=env)


def build_static_dummy() -> Path:
    target = re.findall(r"host: (\S+)", shell("rustc -vV"))[0]
    build = f"cargo build --offline --release -p ocfkit-agent-dummy --target {target}"
    Command(build, expect=SUCCESS, env={"RUSTFLAGS": STATIC_LINKING}, cwd=REPO).run()
    return REPO / f"target/{target}/release/dummy"


def build_empty_program(rustc_flags: str) -> Path:
    Path("empty.rs").write_text("fn main() {}")
    shell(f"rustc -O -C lto=thin -C strip=symbols {rustc_flags} empty.rs")
    return Path("empty")


def install(program: Path) -> Path:
    """A file as the linker has left it starts more slowly than a copy, which is what a node has."""
    directory = tempfile.mkdtemp(prefix="installed-", dir=".")
    return Path(shutil.copy(program, directory)).resolve()


def count_processes(command: Command) -> int:
    command.run(wrapper=["strace", "-f", "-qq", "-e", "trace=exit_group", "-o", "exits"])
    return Path("exits").read_text().count("exit_group")


def measure_monitor(linking: str, dummy: Path, rustc_flags: str) -> None:
    our_monitor = monitor_of_running(install(dummy))
    empty_program = monitor_of_running(install(build_empty_program(rustc_flags)))
    their_monitor = monitor_of_running(f"{AGENTS_DIR}/heartbeat/Dummy")
    ours, empty, theirs = compare_times([our_monitor, empty_program, their_monitor], rounds=150, runs=20)
    print_comparison(f"dummy monitor, {linking}", 1000 * ours, "heartbeat Dummy", 1000 * theirs, "ms")
    print_comparison("  the same", 1000 * ours, "an empty Rust program", 1000 * empty, "ms")
    print(f"  {peak_megabytes(our_monitor):.1f} MB, {count_processes(our_monitor)} process")


def measure() -> None:
    static_dummy = build_static_dummy()
    measure_monitor("dynamic", BUILD_DIR / "dummy", rustc_flags="")
    measure_monitor("static", static_dummy, rustc_flags=STATIC_LINKING)
