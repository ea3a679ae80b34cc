"""The checker's commands, each beside the tool that does the same job today."""

import json
import os
import statistics
import time
from collections.abc import Callable, Collection
from pathlib import Path

import configurations
from commands import (
    NONCONFORMANT,
    SUCCESS,
    BenchmarkError,
    Command,
    compare_times,
    peak_megabytes,
    shell,
    shell_command,
    time_once,
)
from figures import print_comparison
from host import AGENTS_DIR, BUILD_DIR, OCFKIT

STATEFUL = f"{AGENTS_DIR}/heartbeat/Stateful"
ADD_LINK = "ip link add v0 up type veth peer name v1; ip address add 192.0.2.1/24 dev v0; ip link set v1 up"


def count_calls_of_ocf_tester() -> int:
    calls = Path("calls").resolve()
    calls.write_text("")
    calls.chmod(0o666)
    counting_agent = Path("counter").resolve()
    counting_agent.write_text(f'#!/bin/sh\necho >>{calls}\nexec {STATEFUL} "$@"\n')
    counting_agent.chmod(0o755)
    Command(f"ocf-tester -n test {counting_agent}", expect=SUCCESS).run()
    return len(calls.read_text().splitlines())


def measure_check() -> None:
    ocf_tester = Command(f"ocf-tester -n test {STATEFUL}", expect=SUCCESS)
    their_calls = count_calls_of_ocf_tester()
    for subcommand in "check", "check --quick":
        # Stateful has known faults, which ocf-tester does not see.
        check = Command(f"{OCFKIT} {subcommand} {STATEFUL}", expect=NONCONFORMANT)
        report = Command(f"{check.line} --format json", expect=check.expect).run()
        our_calls = json.loads(report)["subjects"][0]["calls"]
        ours, theirs = compare_times([check, ocf_tester], rounds=5)
        print_comparison(
            f"{subcommand}, each of {our_calls} calls",
            1000 * ours / our_calls,
            f"ocf-tester, each of {their_calls}",
            1000 * theirs / their_calls,
            "ms",
        )
        print(f"  {peak_megabytes(check):.1f} MB")

    daemon = f"{BUILD_DIR}/daemon -o binfile=sleep -o cmdline_options=600 --timeout 5s"
    [seconds] = compare_times([Command(f"{OCFKIT} check {daemon}", expect=SUCCESS)], rounds=3)
    print(f"check of the daemon agent with 5 s timeouts: {seconds:.1f} s")


def write_suite_with_test(agent: str, parameters: dict[str, str]) -> None:
    table = ", ".join(f'{name} = "{value}"' for name, value in parameters.items())
    setup = f'setup = "{ADD_LINK}"' if "nic" in parameters else ""
    Path("ocfkit.toml").write_text(f"""version = 1
[[agent]]
agent = "{agent}"
parameters = {{ {table} }}
{setup}
[[agent.test]]
name = "life"
steps = [{{ call = "probe" }}, {{ call = "start" }}, {{ call = "monitor" }}, {{ call = "stop" }}]
""")


def write_script_with_calls(agent: str, parameters: dict[str, str]) -> None:
    variables = " ".join(f"OCF_RESKEY_{name}={value}" for name, value in parameters.items())
    Path("bare").write_text(f"""set -e
export {variables}
export OCF_ROOT=/usr/lib/ocf OCF_RESOURCE_INSTANCE=test HA_LOGFACILITY=daemon HA_LOGFILE=/run/log
probe=0
{agent} monitor || probe=$?
[ $probe = 7 ]
{agent} start
OCF_RESKEY_CRM_meta_interval=10000 {agent} monitor
{agent} stop
""")


def measure_own_test() -> None:
    """A test of a probe, a start, a monitor and a stop, beside those calls with the variables that Pacemaker gives."""
    parameters_by_agent = {
        "Dummy": {"state": "/run/state"},
        "Stateful": {"state": "/run/state"},
        "IPaddr2": {"ip": "192.0.2.10", "nic": "v0"},
        "dummypy": {"state": "/run/state"},
    }
    own_test = Command(f"{OCFKIT} check --test life", expect=SUCCESS)
    bare_calls = Command("sh bare", expect=SUCCESS)
    shell(ADD_LINK)
    for name, parameters in parameters_by_agent.items():
        agent = f"{AGENTS_DIR}/heartbeat/{name}"
        write_suite_with_test(agent, parameters)
        write_script_with_calls(agent, parameters)
        report = own_test.run()
        if "passed  own-test" not in report:
            raise BenchmarkError(f"the test of {name} did not pass:", report)
        ours, theirs = compare_times([own_test, bare_calls], rounds=7, runs=3)
        print_comparison(f"an own test of {name}", 1000 * ours, "its calls run bare", 1000 * theirs, "ms")
    shell("rm ocfkit.toml; ip link delete v0")


def measure_lint() -> None:
    Path("loop").write_text(f"""export OCF_ROOT=/usr/lib/ocf
parsed=0
for agent in {AGENTS_DIR}/*/*; do
    "$agent" meta-data | xmllint --noout --nonet - && parsed=$((parsed + 1))
done
[ $parsed -gt 100 ]
""")
    serial_loop = Command("sh loop", expect=SUCCESS)
    lint = Command(f"{OCFKIT} lint {AGENTS_DIR}", expect=SUCCESS)
    ours, theirs = compare_times([lint, serial_loop], rounds=5)
    print_comparison("lint of Debian's agents", ours, "a serial loop with xmllint", theirs, "s")

    shell(f"for n in $(seq 10); do mkdir -p many/$n; cp -a {AGENTS_DIR} many/$n/; done")
    # A few agents load their library by a relative path, and so fail as copies.
    lint_ten_copies = Command(f"{OCFKIT} lint many", expect=NONCONFORMANT)
    lint_one_copy = Command(f"{OCFKIT} lint many/1", expect=NONCONFORMANT)
    ten_copies, one_copy = compare_times([lint_ten_copies, lint_one_copy], rounds=2)
    print_comparison("lint of ten times as many", ten_copies, "once", one_copy, "s")


def time_ocft(command: Command) -> float:
    started_at = time.monotonic()
    output = command.run()
    seconds = time.monotonic() - started_at
    if output.count("OK") < 20 or "FAILED" in output:
        raise BenchmarkError(f"`{command.line}` did not pass all of its cases:", output)
    return seconds


def measure_drop_ins() -> None:
    our_tester = Command(f"{OCFKIT} tester -n test {STATEFUL}", expect=SUCCESS)
    their_tester = Command(f"ocf-tester -n test {STATEFUL}", expect=SUCCESS)
    ours, theirs = compare_times([our_tester, their_tester], rounds=9)
    print_comparison("ocfkit tester", ours, "ocf-tester", theirs, "s")

    ocft_state_dir = "/var/lib/resource-agents" if Path("/var/lib/resource-agents").is_dir() else "/var/lib"
    shell(f"mount -t tmpfs tmpfs {ocft_state_dir}; ocft make IPaddr2")
    for number in 0, 1:
        shell(f"ip link add eth{number} type veth peer name peer{number}")
        shell(f"ip link set peer{number} up; ip link set eth{number} up")
    ours = time_ocft(Command(f"{OCFKIT} ocft test IPaddr2", expect=SUCCESS, env={"XDG_STATE_HOME": os.getcwd()}))
    theirs = time_ocft(Command("ocft test IPaddr2", expect=SUCCESS))
    print_comparison("ocfkit ocft test IPaddr2", ours, "ocft", theirs, "s")
    shell(f"umount {ocft_state_dir}")


def verify_command(file_name: str, configuration: str, expect: Collection[int]) -> Command:
    Path(file_name).write_text(configuration)
    return Command(f"{OCFKIT} verify {file_name}", expect=expect)


def measure_verify() -> None:
    verify_small = verify_command("1000.xml", configurations.cib(resources=1000, nodes=32), expect=SUCCESS)
    verify_large = verify_command("10000.xml", configurations.cib(resources=10_000, nodes=32), expect=SUCCESS)
    simulate_small = Command("crm_simulate --run --quiet --xml-file 1000.xml", expect=SUCCESS)
    report = verify_large.run()
    if "placement-feasible" in report:
        raise BenchmarkError("the search must finish, and find a placement:", report)
    small, theirs, large = compare_times([verify_small, simulate_small, verify_large], rounds=3)
    print_comparison("verify, 1,000 resources on 32 nodes", small, "crm_simulate", theirs, "s")
    print_comparison("verify, 10,000", large, "1,000", small, "s")

    measure_verify_scaling("passwords", configurations.cib_with_passwords, expect=NONCONFORMANT)
    measure_verify_scaling("patterns", configurations.cib_with_patterns, expect=SUCCESS)


def measure_verify_scaling(what: str, make_cib: Callable[[int], str], expect: Collection[int]) -> None:
    verify_large = verify_command("20000.xml", make_cib(20_000), expect)
    verify_small = verify_command("2000.xml", make_cib(2000), expect)
    large, small = compare_times([verify_large, verify_small], rounds=3)
    print_comparison(f"verify, 20,000 {what}", large, "2,000", small, "s")


def measure_boot() -> None:
    """PEER_UP and PEER_DOWN are shell commands that boot and end three nodes in some other way."""
    Path("boot.toml").write_text("version = 1\n[[step]]\nexpect = { online = 3, settled = false }")
    scenario = Command(f"{OCFKIT} scenario boot.toml", expect=SUCCESS)
    peer_up = os.environ.get("PEER_UP")
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(5):
        ours.append(time_once(scenario))
        if peer_up:
            theirs.append(time_once(shell_command(peer_up)))
            shell(os.environ.get("PEER_DOWN", "true"))
    print(f"three nodes up, configured and down again: {statistics.median(ours):.2f} s")
    if peer_up:
        print_comparison("  the same", statistics.median(ours), "PEER_UP", statistics.median(theirs), "s")
