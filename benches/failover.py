"""ocfkit, PAF and Patroni on the same three nodes: the cost of each failure to a client, and of a monitor."""

import os
import random
import shutil
import statistics
import sys
from pathlib import Path

from commands import BenchmarkError
from figures import Figures, Metric
from host import AGENTS_DIR, BUILD_DIR, RELEASE_BUILD_DIR, REPO
from scenarios import ROUNDS, play, play_monitor, time_monitor_command

SYSTEMS = os.environ.get("SYSTEMS", "ocfkit PAF Patroni").split()
MODES = os.environ.get("MODES", "async sync").split()
# The system `release` is our agent at the commit $RELEASE. Patroni has no agent.
AGENTS = {
    "ocfkit": f"{BUILD_DIR}/postgresql",
    "release": f"{RELEASE_BUILD_DIR}/postgresql",
    "PAF": f"{AGENTS_DIR}/.heartbeat/pgsqlms",
}
FAULTS = ["switchover", "kill -9", "power loss"]
# The downtime, the rows lost, and the time until the fault was detected.
NUMBERS_PER_FAULT = 3

# With this, Corosync gives one of three nodes up as late as Patroni does with its shortest ttl, which is 20 s.
TOKEN = 'token = "8s"\n'
MONITORS = """operations = [
    { name = "monitor", role = "Promoted", interval = "2s" },
    { name = "monitor", role = "Unpromoted", interval = "3s" },
]"""
SYNC_FOR_PAF = """
[[setup]]
run = "echo \\"synchronous_standby_names = 'ANY 1 (n1, n2, n3)'\\" >>{dir}/etc/postgresql.conf"
"""
PATRONI_CLUSTER = """version = 1
env = { BINDIR = "{shared}/bin", MODE = "%s" }
[[setup]]
on = "n1"
run = "ln -s $(ls -dv /usr/lib/postgresql/*/bin | tail -n 1) $BINDIR"
[[step]]
on = "all"
background = "./patroni-node run {dir} {shared}"
[[step]]
on = "client"
background = "./client write {shared}"
[[step]]
on = "client"
background = "./patroni-node watch {dir} {shared}"
expect = { command = "./client audit {shared} 2", on = "client", within = "120s" }
"""


def cluster_definition(system: str, mode: str) -> str:
    """The beginning of a scenario. Each system is set up as its own manual has it."""
    if system == "Patroni":
        return PATRONI_CLUSTER % mode
    if system == "PAF":
        return paf_cluster(mode)
    return ocfkit_cluster(system, mode)


def read_cluster(file_name: str, more_settings: str = "") -> str:
    return Path(file_name).read_text().replace("version = 1\n", f"version = 1\n{TOKEN}{more_settings}")


def paf_cluster(mode: str) -> str:
    """PAF has no mode, so its servers' configuration asks for any one standby."""
    cluster = read_cluster("paf-cluster.toml").replace(', WRITE_TO = "10.77.0.200"', "")
    if mode == "sync":
        cluster += SYNC_FOR_PAF
    return cluster


def ocfkit_cluster(system: str, mode: str) -> str:
    agent_override = f'agents."ocf:ocfkit:postgresql" = "{AGENTS[system]}"\n' if system == "release" else ""
    cluster = read_cluster("cluster.toml", agent_override)
    usual_monitors = next(line for line in cluster.splitlines() if line.startswith("operations"))
    cluster = cluster.replace(usual_monitors, MONITORS)
    return cluster.replace('replication = "sync"', f'replication = "{mode}"')


def fault_action(system: str, fault: str) -> str:
    """The keys of the step that brings the fault about."""
    # Patroni starts a crashed primary again where it is.
    primary = "n2" if system == "Patroni" else "promoted:db"
    if fault == "kill -9":
        return f'on = "{primary}"\nrun = "kill -KILL $(head -n 1 {{dir}}/data/postmaster.pid)"'
    if fault == "power loss":
        return f'remember.old = "{primary}"\npower-off = "old"'
    if system == "Patroni":
        return 'run = "./patroni-node switchover {dir} {shared}"'
    if system == "PAF":
        return 'move = { resource = "db", to = "n2" }'
    return 'run = "./ocfkit-pg switchover n2 --yes"'


def fault_steps(system: str, fault: str) -> str:
    """They add NUMBERS_PER_FAULT numbers to the file `figures`."""
    # So that the fault does not always come at the same point between two monitors.
    calm_milliseconds = random.randint(4000, 6000)
    print_detection_time = "echo 0" if fault == "switchover" else f"./noticed {system} {{shared}}"
    steps = f"""
[[step]]
expect = {{ command = "./client audit {{shared}} 2", on = "client", for = "{calm_milliseconds}ms" }}
[[step]]
on = "client"
run = "date +%s.%N >{{shared}}/since"
[[step]]
title = "{fault}"
{fault_action(system, fault)}
[[step]]
on = "client"
run = "(./client outage {{shared}} $(cat {{shared}}/since) && {print_detection_time}) >>{{shared}}/figures"
"""
    if system == "PAF" and fault == "switchover":
        steps += '[[step]]\nclear = "db"\n'
    return steps


def rejoin_steps(system: str) -> str:
    """They add the time that the old primary takes to stream again."""
    start_patroni = '[[step]]\non = "old"\nbackground = "./patroni-node run {dir} {shared}"'
    return f"""
[[step]]
expect.online = 2
[[step]]
on = "client"
run = "date +%s.%N >{{shared}}/since"
[[step]]
power-on = "old"
{start_patroni if system == "Patroni" else ""}
[[step]]
on = "client"
run = "./client rejoined $(cat {{shared}}/since) >>{{shared}}/figures"
"""


def measure_faults(system: str, mode: str) -> Figures:
    """Puts one cluster through all faults."""
    # PAF leaves a primary that has crashed to the administrator.
    rejoins = system != "PAF"
    scenario = cluster_definition(system, mode)
    for fault in FAULTS:
        scenario += fault_steps(system, fault)
    if rejoins:
        scenario += rejoin_steps(system)
    scenario += '[[step]]\nexpect = { command = "xargs <{shared}/figures", on = "client", settled = false }'

    numbers = play(scenario)
    expected_count = NUMBERS_PER_FAULT * len(FAULTS) + int(rejoins)
    if len(numbers) != expected_count:
        raise BenchmarkError(f"the scenario of {system} did not give {expected_count} numbers:", str(numbers))
    figures: Figures = {}
    for fault in FAULTS:
        downtime, lost_rows, detection, *numbers = numbers
        if fault != "switchover":
            figures[Metric(f"detection, {fault}", "s")] = detection
        figures[Metric(f"downtime after detection, {fault}", "s")] = downtime - detection
        figures[Metric(f"downtime in all, {fault}", "s")] = downtime
        figures[Metric(f"most rows lost, {fault}", "")] = lost_rows
    if rejoins:
        figures[Metric("time to rejoin", "s")] = numbers[0]
    progress = " ".join(f"{figure:.2f}" for figure in figures.values())
    print(f"  {system}: {progress}", file=sys.stderr, flush=True)
    return figures


def measure_monitor(system: str, mode: str) -> Figures:
    """The client is ended first, so that the primary is idle."""
    steps = f"""
[[step]]
on = "client"
run = "pkill -f '^/usr/bin/python3.*client write'"
[[step]]
expect = {{ command = "{time_monitor_command(AGENTS[system])}", on = "n1" }}
"""
    return play_monitor(cluster_definition(system, mode) + steps)


def summarise(rounds: list[Figures]) -> Figures:
    """The median of each time, the worst of each count of rows, and the sums over all faults."""
    summary: Figures = {}
    for metric in rounds[0]:
        samples = [figures[metric] for figures in rounds]
        summary[metric] = statistics.median(samples) if metric.unit else max(samples)
    for name in "downtime after detection", "downtime in all":
        summary[Metric(f"{name}, summed", "s")] = sum(summary[Metric(f"{name}, {fault}", "s")] for fault in FAULTS)
    return summary


def measure_mode(mode: str) -> dict[str, Figures]:
    """The figures of each system. The systems take turns, so that a busy spell of the host hits them alike."""
    rounds: dict[str, list[Figures]] = {system: [] for system in SYSTEMS}
    for _ in range(ROUNDS):
        for system in SYSTEMS:
            rounds[system].append(measure_faults(system, mode))
    figures_by_system = {}
    for system in SYSTEMS:
        figures_by_system[system] = summarise(rounds[system])
        if system in AGENTS:
            figures_by_system[system] |= measure_monitor(system, mode)
    return figures_by_system


def print_mode(mode: str, figures_by_system: dict[str, Figures]) -> None:
    for metric, ours in figures_by_system["ocfkit"].items():
        line = f"{mode}, {metric.name}: {ours:.3g} {metric.unit}"
        for peer, figures in figures_by_system.items():
            if peer == "ocfkit" or metric not in figures:
                continue
            theirs = figures[metric]
            line += f"; {peer}: {theirs:.3g}"
            if theirs:
                line += f", ratio {ours / theirs:.2g}"
        print(line, flush=True)


def measure() -> None:
    shutil.copytree(REPO / "scenarios/postgresql/parts", ".", dirs_exist_ok=True)
    for name in "patroni-node", "noticed":
        shutil.copy(REPO / "benches" / name, ".")
    os.chmod(".", 0o755)
    for mode in MODES:
        print_mode(mode, measure_mode(mode))
