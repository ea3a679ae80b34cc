"""Whole checks of Debian's agents: their time beside the release in $RELEASE, their cost, and their steadiness."""

import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from check_runs import CheckRun, run_check
from commands import SUCCESS, BenchmarkError, Command
from figures import print_comparison
from host import OCFKIT, RELEASE_OCFKIT, REPO, real_run_dir

SERVICES = ["IPaddr2", "Route", "nginx", "Filesystem", "slapd", "named"]
DATABASES = ["redis", "pgsql"]
UNSTEADY_AGENTS = ["IPaddr2", "SysInfo", "nginx"]
STEADINESS_ROUNDS = 5
# The names under which ocfkit's own processes run, and the kernel's threads that clear sandboxes away.
OWN_PROCESSES = re.compile(r"ocfkit|exe|saboteur|stand-in|bystander|crm_|attrd_updater|cibadmin|kworker")
IDLE_PROCESS = "swapper"


def check_agent(program: Path, agent: str, label: str) -> CheckRun:
    return run_check(program, f"ocf:heartbeat:{agent}", REPO / f"target/speed-{agent}-{label}.json")


def compare_with_release(agents: list[str]) -> None:
    release = os.environ["RELEASE"]
    our_sum = 0.0
    their_sum = 0.0
    for agent in agents:
        theirs = check_agent(RELEASE_OCFKIT, agent, release)
        ours = check_agent(OCFKIT, agent, "current")
        our_sum += ours.seconds
        their_sum += theirs.seconds
        print_comparison(f"check of {agent}", ours.seconds, release, theirs.seconds, "s")
        print(f"  {ours.disturbance_count()} disturbances against {theirs.disturbance_count()}; {ours.megabytes:.0f} MB")
        ours.print_differences_from(theirs)
    print_comparison("in sum", our_sum, release, their_sum, "s")


def measure_own_share(agent: str) -> None:
    """Samples all processors, and sorts the samples by the name of the process."""
    check = f"{OCFKIT} check ocf:heartbeat:{agent}"
    Command(f"perf record --quiet --all-cpus --freq 499 --output samples -- {check}", expect=(0, 1, 2)).run()
    names = Command("perf script --input samples --fields comm", expect=SUCCESS).run().splitlines()
    samples = Counter(name.strip() for name in names)
    del samples[IDLE_PROCESS]
    ours = sum(count for name, count in samples.items() if OWN_PROCESSES.match(name))
    print(f"ocfkit's share of the processor time in a check of {agent}: {ours / samples.total():.0%}")


def write_agent_with_switches(count: int) -> Path:
    """Each of its parameters becomes a disturbance."""
    content = '<content type="boolean" default="false"/>'
    parameters = "".join(f'<parameter name="switch{number}">{content}</parameter>' for number in range(count))
    agent = Path(f"switches-{count}").resolve()
    agent.write_text(f"""#!/bin/sh
case $1 in
meta-data) echo '<resource-agent name="switches" version="1"><version>1.1</version><parameters>
    {parameters}</parameters><actions/></resource-agent>' ;;
start) : >/run/started ;;
stop) rm -f /run/started ;;
monitor) [ -e /run/started ] || exit 7 ;;
*) exit 3 ;;
esac
""")
    agent.chmod(0o755)
    return agent


def measure_scaling() -> None:
    few, many = [
        run_check(OCFKIT, f"{write_agent_with_switches(count)} --deep --only harmless-changes", Path("scaling.json"))
        for count in (95, 950)
    ]
    if many.disturbance_count() < 8 * few.disturbance_count():
        raise BenchmarkError("the switches must become disturbances:", json.dumps(many.subjects))
    print_comparison(
        f"{many.disturbance_count()} disturbances", many.seconds, str(few.disturbance_count()), few.seconds, "s"
    )
    print(f"  {many.megabytes:.0f} MB")


def measure() -> None:
    with real_run_dir():
        compare_with_release(SERVICES)
        for agent in "IPaddr2", "Route", "nginx", "slapd":
            measure_own_share(agent)
    measure_scaling()


def measure_databases() -> None:
    with real_run_dir():
        compare_with_release(DATABASES)


@contextmanager
def busy_cores() -> Iterator[None]:
    # In sessions of their own, since the kernel may share the processors out by session.
    spinners = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True) for _ in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def measure_steadiness() -> None:
    with real_run_dir():
        for agent in UNSTEADY_AGENTS:
            runs = [check_agent(OCFKIT, agent, f"idle-{number}") for number in range(STEADINESS_ROUNDS)]
            with busy_cores():
                runs += [check_agent(OCFKIT, agent, f"busy-{number}") for number in range(STEADINESS_ROUNDS)]
            outcomes = {frozenset(run.verdicts_and_findings() | run.disturbances()) for run in runs}
            print(f"{len(runs)} checks of {agent}, half of them on busy cores: {len(outcomes)} distinct results")
            for run in runs[1:]:
                run.print_differences_from(runs[0])
