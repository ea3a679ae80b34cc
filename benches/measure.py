"""The benchmarks. Each prints ours, the peer's and the ratio, from one run."""
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import configurations
import distribution
import failover
import replication

REPO = Path(__file__).resolve().parent.parent
BUILT = REPO / "target/release"
OCFKIT = BUILT / "ocfkit"
AGENTS = "/usr/lib/ocf/resource.d"
EMPTY_RUN = "mount -t tmpfs tmpfs /run; mkdir /run/resource-agents"


def shell(command: str) -> str:
    return subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def seconds(commands: list[str], rounds: int, runs: int = 1) -> list[float]:
    """The median time of each command, with the order rotated every round."""
    times: dict[str, list[float]] = {command: [] for command in commands}
    for turn in range(rounds):
        order = commands[turn % len(commands) :] + commands[: turn % len(commands)]
        options = ["-N", "--ignore-failure", "--runs", str(runs), "--export-json", "times.json"]
        subprocess.run(["hyperfine", *options, *order], check=True, capture_output=True)
        for result in json.loads(Path("times.json").read_text())["results"]:
            times[result["command"]].append(result["median"])
    return [statistics.median(times[command]) for command in commands]


def megabytes(command: str) -> float:
    """The peak resident size of the largest single process."""
    return int(shell(f"/usr/bin/time -f %M -o peak {command} >/dev/null; tail -n 1 peak")) / 1024


def show(what: str, ours: float, peer: str, theirs: float, unit: str) -> None:
    print(f"{what}: {ours:.3g} {unit}; {peer}: {theirs:.3g} {unit}; ratio {ours / theirs:.3g}", flush=True)


def check() -> None:
    agent = f"{AGENTS}/heartbeat/Stateful"
    Path("counter").write_text(f'#!/bin/sh\necho >>{os.getcwd()}/calls\nexec {agent} "$@"\n')
    shell("chmod 755 . counter; touch calls; chmod 666 calls; ocf-tester -n test $PWD/counter")
    their_calls = len(Path("calls").read_text())
    for flag in "", "--quick":
        command = f"{OCFKIT} check {agent} {flag}"
        calls = json.loads(shell(f"{command} --format json"))["subjects"][0]["calls"]
        ours, theirs = seconds([command, f"ocf-tester -n test {agent}"], 5)
        show(f"{f'check {flag}'.strip()}, each of {calls} calls", 1000 * ours / calls, f"ocf-tester, each of {their_calls}", 1000 * theirs / their_calls, "ms")
        print(f"  {megabytes(command):.1f} MB")
    daemon = f"{OCFKIT} check {BUILT}/daemon -o binfile=sleep -o cmdline_options=600 --timeout 5s"
    print(f"check of the daemon agent with 5 s timeouts: {seconds([daemon], 3)[0]:.1f} s")


def own_test() -> None:
    """A test of a probe, a start, a monitor and a stop, beside those calls with the variables that Pacemaker gives."""
    shell("ip link add v0 up type veth peer name v1; ip address add 192.0.2.1/24 dev v0; ip link set v1 up")
    subjects = {
        "Dummy": {"state": "/run/state"},
        "Stateful": {"state": "/run/state"},
        "IPaddr2": {"ip": "192.0.2.10", "nic": "v0"},
        "dummypy": {"state": "/run/state"},
    }
    steps = ", ".join(f'{{ call = "{action}" }}' for action in ("probe", "start", "monitor", "stop"))
    for name, parameters in subjects.items():
        agent = f"{AGENTS}/heartbeat/{name}"
        setup = 'setup = "ip link add v0 up type veth peer name v1; ip address add 192.0.2.1/24 dev v0; ip link set v1 up"'
        table = ", ".join(f'{key} = "{value}"' for key, value in parameters.items())
        entry = f'[[agent]]\nagent = "{agent}"\nparameters = {{ {table} }}\n{setup if "nic" in parameters else ""}'
        Path("ocfkit.toml").write_text(f'version = 1\n{entry}\n[[agent.test]]\nname = "life"\nsteps = [{steps}]')
        variables = " ".join(f"OCF_RESKEY_{key}={value}" for key, value in parameters.items())
        Path("bare").write_text(
            f"export {variables} OCF_ROOT=/usr/lib/ocf OCF_RESOURCE_INSTANCE=test HA_LOGFACILITY=daemon HA_LOGFILE=/run/log\n"
            f"{agent} monitor; {agent} start && OCF_RESKEY_CRM_meta_interval=10000 {agent} monitor && {agent} stop && echo lived"
        )
        assert "passed  own-test" in shell(f"{OCFKIT} check --test life") and "lived" in shell("sh bare"), name
        ours, theirs = seconds([f"{OCFKIT} check --test life", "sh bare"], 7, 3)
        show(f"an own test of {name}", 1000 * ours, "its calls run bare", 1000 * theirs, "ms")
    shell("rm ocfkit.toml; ip link delete v0")


def sdk() -> None:
    os.environ.update(OCF_ROOT="/usr/lib/ocf", OCF_RESOURCE_INSTANCE="test", OCF_RESKEY_state=f"{os.getcwd()}/state", OCF_RESKEY_CRM_meta_interval="10000")
    Path("empty.rs").write_text("fn main() {}")
    Path("state").touch()
    host = re.findall(r"host: (\S+)", shell("rustc -vV"))[0]
    static = "-C target-feature=+crt-static"
    shell(f"cd {REPO} && RUSTFLAGS='{static}' cargo build --offline --release -p ocfkit-agent-dummy --target {host}")
    for linking, flags, dummy in ("dynamic", "", BUILT / "dummy"), ("static", static, REPO / f"target/{host}/release/dummy"):
        shell(f"rustc -O -C lto=thin -C strip=symbols {flags} empty.rs")
        ours, empty, theirs = seconds([f"{dummy} monitor", "./empty", f"{AGENTS}/heartbeat/Dummy monitor"], 40, 20)
        show(f"dummy monitor, {linking}", 1000 * ours, "heartbeat Dummy", 1000 * theirs, "ms")
        show("  the same", 1000 * ours, "an empty Rust program", 1000 * empty, "ms")
        processes = shell(f"strace -f -qq -e trace=exit_group {dummy} monitor 2>&1").count("exit_group")
        print(f"  {megabytes(f'{dummy} monitor'):.1f} MB, {processes} process")
    for name in "OCF_RESOURCE_INSTANCE", "OCF_RESKEY_state", "OCF_RESKEY_CRM_meta_interval":
        del os.environ[name]


def lint() -> None:
    Path("loop").write_text(f'export OCF_ROOT=/usr/lib/ocf\nfor agent in {AGENTS}/*/*; do "$agent" meta-data | xmllint --noout --nonet -; done')
    ours, theirs = seconds([f"{OCFKIT} lint {AGENTS}", "sh loop"], 5)
    show("lint of Debian's agents", ours, "a serial loop with xmllint", theirs, "s")
    shell(f"for n in $(seq 10); do mkdir -p many/$n; cp -a {AGENTS} many/$n/; done")
    ten, one = seconds([f"{OCFKIT} lint many", f"{OCFKIT} lint many/1"], 2)
    show("lint of ten times as many", ten, "once", one, "s")


def installed() -> None:
    """The reports stay in target/, as installed-1.json and so on."""
    # The agents are in sandboxes, and need the directories that their packages have made in /run.
    shell("umount /run")
    runs = []
    for number in range(1, int(os.environ.get("ROUNDS", "2")) + 1):
        run = distribution.measure(OCFKIT, REPO / f"target/installed-{number}.json")
        print(f"{len(run.subjects)} agents; {run.lived(False)} lived on the real thing, and {run.lived(True)} on mocks")
        show("check --installed --quick", run.seconds, f"the agents' calls over {distribution.JOBS} jobs", run.share_of("agent_seconds"), "s")
        show("  the same", run.seconds, "their checks over those jobs", run.share_of("seconds"), "s")
        print(f"  {run.megabytes:.0f} MB in all of ocfkit's processes outside the guests")
        runs.append(run.findings())
    unsteady = sorted(set.union(*runs) - set.intersection(*runs))
    print(f"{len(runs[0])} verdicts and findings; {len(unsteady)} are not in every run", *unsteady, sep="\n  ")
    shell(EMPTY_RUN)


def drop_ins() -> None:
    arguments = f"-n test {AGENTS}/heartbeat/Stateful"
    ours, theirs = seconds([f"{OCFKIT} tester {arguments}", f"ocf-tester {arguments}"], 9)
    show("ocfkit tester", ours, "ocf-tester", theirs, "s")
    shell("mount -t tmpfs tmpfs /var/lib/resource-agents || mount -t tmpfs tmpfs /var/lib; ocft make IPaddr2")
    shell("for n in 0 1; do ip link add eth$n type veth peer name peer$n; ip link set peer$n up; ip link set eth$n up; done")
    times = []
    for command in f"XDG_STATE_HOME=$PWD {OCFKIT} ocft", "ocft":
        began = time.monotonic()
        said = shell(f"{command} test IPaddr2")
        assert said.count("OK") >= 20 and "FAILED" not in said, said
        times.append(time.monotonic() - began)
    show("ocfkit ocft test IPaddr2", times[0], "ocft", times[1], "s")
    shell("umount /var/lib/resource-agents || umount /var/lib")


def verify() -> None:
    for size in 1000, 10_000:
        Path(f"{size}.xml").write_text(configurations.cib(size, 32))
    assert "placement-feasible" not in shell(f"{OCFKIT} verify 10000.xml"), "the search must finish, and find a placement"
    ours, theirs, large = seconds([f"{OCFKIT} verify 1000.xml", "crm_simulate --run --quiet --xml-file 1000.xml", f"{OCFKIT} verify 10000.xml"], 3)
    show("verify, 1,000 resources on 32 nodes", ours, "crm_simulate", theirs, "s")
    show("verify, 10,000", large, "1,000", ours, "s")
    for make in configurations.passwords, configurations.patterns:
        for size in 2000, 20_000:
            Path(f"{size}.xml").write_text(make(size))
        large, small = seconds([f"{OCFKIT} verify 20000.xml", f"{OCFKIT} verify 2000.xml"], 3)
        show(f"verify, 20,000 {make.__name__}", large, "2,000", small, "s")


def release() -> None:
    """This commit beside the one in RELEASE, each from a cold clone with its crates already downloaded."""
    earlier, first = os.environ["RELEASE"], []
    for commit in "HEAD", earlier:
        shell(f"git clone -q {REPO} {commit} && git -C {commit} checkout -q {commit}")
        command = re.findall(r"^    (cargo run .*)", Path(commit, "README.md").read_text(), re.MULTILINE)[0]
        began = time.monotonic()
        subprocess.run(f"CARGO_NET_OFFLINE=true {command}", shell=True, cwd=commit, check=True, capture_output=True)
        first.append(time.monotonic() - began)
    show("the README's first command", first[0], earlier, first[1], "s")
    shell(f"cd {earlier} && cargo build --offline --release")
    daemon = f"{BUILT}/daemon -o binfile=sleep -o cmdline_options=600 --timeout 5s"
    for subject in f"{AGENTS}/heartbeat/Stateful", "--demo", daemon:
        commands = [f"{OCFKIT} check {subject}", f"{earlier}/target/release/ocfkit check {subject}"]
        ours, theirs = seconds(commands, 5)
        show(f"check {Path(subject.split()[0]).name}", ours, earlier, theirs, "s")
        show("  its memory", megabytes(commands[0]), earlier, megabytes(commands[1]), "MB")


def boot() -> None:
    """PEER_UP and PEER_DOWN are commands that boot and end three nodes in some other way."""
    Path("boot.toml").write_text("version = 1\n[[step]]\nexpect = { online = 3, settled = false }")
    ours, theirs = [], []
    for _ in range(5):
        began = time.monotonic()
        shell(f"{OCFKIT} scenario boot.toml")
        ours.append(time.monotonic() - began)
        began = time.monotonic()
        subprocess.run(os.environ.get("PEER_UP", "true"), shell=True, check=True, capture_output=True)
        theirs.append(time.monotonic() - began)
        shell(os.environ.get("PEER_DOWN", "true"))
    print(f"three nodes up, configured and down again: {statistics.median(ours):.2f} s")
    if "PEER_UP" in os.environ:
        show("  the same", statistics.median(ours), "PEER_UP", statistics.median(theirs), "s")


def postgresql() -> None:
    for mode in os.environ.get("MODES", "async sync").split():
        figures = failover.measure(REPO, mode)
        for (what, unit), ours in figures["ocfkit"].items():
            peers = [(peer, theirs[what, unit]) for peer, theirs in figures.items() if peer != "ocfkit" and (what, unit) in theirs]
            beside = "".join(f"; {peer}: {figure:.3g}" + (f", ratio {ours / figure:.2g}" if figure else "") for peer, figure in peers)
            print(f"{mode}, {what}: {ours:.3g} {unit}{beside}", flush=True)


def redis() -> None:
    ours = replication.measure(REPO, "redis", "ocf:ocfkit:redis", f"{BUILT}/redis", 'directory = "{dir}/data"')
    theirs = replication.measure(REPO, "debian-redis", "ocf:heartbeat:redis", f"{AGENTS}/.heartbeat/redis", 'rundir = "{dir}/run"')
    for (what, unit), figure in ours.items():
        show(what, figure, "Debian's", theirs[what, unit], unit)


ALL = {"check": check, "own-test": own_test, "sdk": sdk, "lint": lint, "installed": installed, "drop-ins": drop_ins, "verify": verify, "release": release, "boot": boot, "postgresql": postgresql, "redis": redis}
shell(f"{EMPTY_RUN}; ip link set lo up")
with tempfile.TemporaryDirectory() as scratch:
    os.chmod(scratch, 0o755)
    os.chdir(scratch)
    for name in sys.argv[1:] or ALL:
        ALL[name]()
