"""ocfkit, PAF and Patroni on the same three nodes: the cost of each failure to a client, and of a monitor."""
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", 3))
SYSTEMS = os.environ.get("SYSTEMS", "ocfkit PAF Patroni").split()
# Among the SYSTEMS, this is the agent of the commit RELEASE.
EARLIER = "release"
FAULTS = ["switchover", "kill -9", "power loss"]
Figures = dict[tuple[str, str], float]

# With this, Corosync gives one of three nodes up as late as Patroni does with its shortest ttl, which is 20 s.
TOKEN = 'token = "8s"\n'
MONITORS = """operations = [
    { name = "monitor", role = "Promoted", interval = "2s" }, { name = "monitor", role = "Unpromoted", interval = "3s" },
]"""
SYNC_FOR_PAF = """
[[setup]]
run = "echo \\"synchronous_standby_names = 'ANY 1 (n1, n2, n3)'\\" >>{dir}/etc/postgresql.conf"
"""
PATRONI = """version = 1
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
# The agent runs by hand, with the environment of its last start.
MONITOR = """
import json, os, statistics, subprocess, sys, time
env = {k: v for k, v in json.load(open('/run/ocfkit-spy.db.call'))[1].items() if 'meta_notify_' not in k}
env.update(OCF_RESKEY_CRM_meta_interval='2000', OCF_RESKEY_CRM_meta_role='Promoted', OCF_RESKEY_CRM_meta_timeout='10000')
def once():
    began = time.monotonic()
    assert subprocess.run([sys.argv[1], 'monitor'], env=env, capture_output=True).returncode == 8
    return time.monotonic() - began
peak = subprocess.run(['/usr/bin/time', '-f', '%M', sys.argv[1], 'monitor'], env=env, capture_output=True).stderr.split()[-1]
print(1000 * statistics.median(once() for _ in range(21)), int(peak) / 1024)
"""


def cluster(system: str, mode: str) -> str:
    """Each is set up as its own manual has it. PAF has no mode, so its servers' configuration asks for any one standby."""
    if system == "Patroni":
        return PATRONI % mode
    text = Path("paf-cluster.toml" if system == "PAF" else "cluster.toml").read_text().replace("version = 1\n", "version = 1\n" + TOKEN)
    if system == "PAF":
        return text.replace(', WRITE_TO = "10.77.0.200"', "") + (SYNC_FOR_PAF if mode == "sync" else "")
    usual = next(line for line in text.splitlines() if line.startswith("operations"))
    if system == EARLIER:
        text = text.replace(TOKEN, TOKEN + f'agents."ocf:ocfkit:postgresql" = "{os.environ["RELEASE_BUILT"]}/postgresql"\n')
    return text.replace(usual, MONITORS).replace('replication = "sync"', f'replication = "{mode}"')


def fault_steps(system: str, fault: str) -> str:
    is_patroni = system == "Patroni"
    # Patroni starts a crashed primary again where it is.
    primary = "n2" if is_patroni else "promoted:db"
    act = {
        "switchover": {
            "ocfkit": 'run = "./ocfkit-pg switchover n2 --yes"',
            EARLIER: 'run = "./ocfkit-pg switchover n2 --yes"',
            "PAF": 'move = { resource = "db", to = "n2" }',
            "Patroni": 'run = "./patroni-node switchover {dir} {shared}"',
        }[system],
        "kill -9": f'on = "{primary}"\nrun = "kill -KILL $(head -n 1 {{dir}}/data/postmaster.pid)"',
        "power loss": f'remember.old = "{primary}"\npower-off = "old"',
    }[fault]
    noticed = "0" if fault == "switchover" else f"$(./noticed {system} {{shared}})"
    return f"""
[[step]]
expect = {{ command = "./client audit {{shared}} 2", on = "client", for = "{random.randint(4000, 6000)}ms" }}
[[step]]
on = "client"
run = "date +%s.%N >{{shared}}/since"
[[step]]
title = "{fault}"
{act}
[[step]]
on = "client"
run = "echo $(./client outage {{shared}} $(cat {{shared}}/since)) {noticed} >>{{shared}}/figures"
{'[[step]]' + chr(10) + 'clear = "db"' if (system, fault) == ("PAF", "switchover") else ""}
"""


def rejoin_steps(system: str) -> str:
    """PAF leaves a primary that has crashed to the administrator."""
    start = '[[step]]\non = "old"\nbackground = "./patroni-node run {dir} {shared}"' if system == "Patroni" else ""
    return "" if system == "PAF" else f"""
[[step]]
expect.online = 2
[[step]]
on = "client"
run = "date +%s.%N >{{shared}}/since"
[[step]]
power-on = "old"
{start}
[[step]]
on = "client"
run = "./client rejoined $(cat {{shared}}/since) >>{{shared}}/figures"
"""


def play(repo: Path, text: str) -> list[float]:
    """The numbers that the last command printed."""
    Path("failover.toml").write_text(text)
    run = subprocess.run([repo / "target/release/ocfkit", "scenario", "failover.toml", "--format", "json"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    subject = json.loads(run.stdout)["subjects"][0]
    printed = [result["message"] for result in subject["results"] if "printed: " in result["message"]][-1]
    return [float(word) for word in printed.split("printed: ")[1].split()]


def one_round(repo: Path, system: str, mode: str) -> Figures:
    steps = "".join(fault_steps(system, fault) for fault in FAULTS) + rejoin_steps(system)
    last = '[[step]]\nexpect = { command = "xargs <{shared}/figures", on = "client", settled = false }'
    numbers = play(repo, cluster(system, mode) + steps + last)
    figures: Figures = {}
    for fault in FAULTS:
        gap, lost, noticed, *numbers = numbers
        figures |= {(f"detection, {fault}", "s"): noticed, (f"downtime after detection, {fault}", "s"): gap - noticed}
        figures |= {(f"downtime in all, {fault}", "s"): gap, (f"most rows lost, {fault}", ""): lost}
    del figures["detection, switchover", "s"]
    figures |= {("time to rejoin", "s"): number for number in numbers}
    print(f"  {system}: {' '.join(f'{figure:.2f}' for figure in figures.values())}", file=sys.stderr, flush=True)
    return figures


def monitor(repo: Path, system: str, mode: str) -> Figures:
    path = {
        "ocfkit": repo / "target/release/postgresql",
        EARLIER: f"{os.environ['RELEASE_BUILT']}/postgresql",
        "PAF": "/usr/lib/ocf/resource.d/.heartbeat/pgsqlms",
    }[system]
    Path("monitor.py").write_text(MONITOR)
    quiet = "[[step]]\nrun = \"pkill -f '^/usr/bin/python3.*client write'\"\non = 'client'\n"
    step = f"[[step]]\nexpect = {{ command = '/usr/bin/python3 {Path.cwd()}/monitor.py {path}', on = 'n1' }}"
    time, size = play(repo, cluster(system, mode) + quiet + step)
    return {("monitor of the primary", "ms"): time, ("its largest process", "MB"): size}


def measure(repo: Path, mode: str) -> dict[str, Figures]:
    shutil.copytree(repo / "scenarios/postgresql/parts", ".", dirs_exist_ok=True)
    for name in "patroni-node", "noticed":
        shutil.copy(repo / "benches" / name, ".")
    os.chmod(".", 0o755)
    rounds = [{system: one_round(repo, system, mode) for system in SYSTEMS} for _ in range(ROUNDS)]
    all_figures = {}
    for system in SYSTEMS:
        figures = {key: (statistics.median if key[1] else max)(it[system][key] for it in rounds) for key in rounds[0][system]}
        for kind in "downtime after detection", "downtime in all":
            figures[f"{kind}, summed", "s"] = sum(figures[f"{kind}, {fault}", "s"] for fault in FAULTS)
        all_figures[system] = figures | ({} if system == "Patroni" else monitor(repo, system, mode))
    return all_figures
