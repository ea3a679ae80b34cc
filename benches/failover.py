"""One agent in PAF's cluster layout: the cost of a monitor, and the write downtime of four failures."""
import json
import os
import shutil
import statistics
import subprocess
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", 3))
FAULTS = {
    "switchover": 'move = { resource = "db", to = "n2" }',
    "kill -9": 'on = "n1"\nrun = "kill -KILL $(head -n 1 {dir}/data/postmaster.pid)"',
    "pg_ctl stop": 'on = "n1"\nrun = "cd /; runuser -u postgres -- $BINDIR/pg_ctl --pgdata {dir}/data stop"',
    "power loss": 'power-off = "n1"',
}
SYNC_FOR_PAF = """
[[setup]]
run = "echo \\"synchronous_standby_names = 'ANY 1 (n1, n2, n3)'\\" >>{dir}/etc/postgresql.conf"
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


def set_up(repo: Path, agent: str, is_sync: bool) -> None:
    """PAF has no mode of its own, so there the server's configuration asks for any one standby."""
    shutil.copytree(repo / "scenarios/postgresql/parts", "parts", dirs_exist_ok=True)
    cluster = Path("parts/paf-cluster.toml")
    if is_sync and agent.endswith("pgsqlms"):
        cluster.write_text(cluster.read_text() + SYNC_FOR_PAF)
    elif is_sync:
        cluster.write_text(cluster.read_text().replace("[resource.parameters]\n", '[resource.parameters]\nreplication = "sync"\n'))


def play(repo: Path, agent: str, steps: str) -> tuple[list[float], list[dict]]:
    """The numbers that the last command printed, and the timeline."""
    head = f'version = 1\nextends = "parts/paf-cluster.toml"\nagents."ocf:heartbeat:pgsqlms" = "{agent}"\n'
    Path("failover.toml").write_text(head + steps)
    run = subprocess.run([repo / "target/release/ocfkit", "scenario", "failover.toml", "--format", "json"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    subject = json.loads(run.stdout)["subjects"][0]
    printed = [result["message"] for result in subject["results"] if "printed: " in result["message"]][-1]
    return [float(word) for word in printed.split("printed: ")[1].split()], subject["timeline"]


def downtime(repo: Path, agent: str, fault: str) -> float:
    """The client's gaps, less the time until the cluster noticed."""
    steps = f"""
[[step]]
run = "date +%s.%N >{{shared}}/since"
[[step]]
title = "fault"
{fault}
expect = {{ promoted.db = 1, together = ["db", "address"], command = "./client flowing {{shared}}", on = "client" }}
[[step]]
expect = {{ command = "./client gap {{shared}} $(cat {{shared}}/since)", on = "client" }}
"""
    (gap,), timeline = play(repo, agent, steps)
    began = next(event["seconds"] for event in timeline if event["text"].startswith("fault"))
    noticed = next((event["seconds"] for event in timeline if event["seconds"] > began and event["bad"] and ("monitor" in event["text"] and event["node"] == "n1" or "unclean" in event["text"])), began)
    return gap - (noticed - began)


def measure(repo: Path, agent: str, path: str, is_sync: bool) -> dict[tuple[str, str], float]:
    set_up(repo, agent, is_sync)
    Path("monitor.py").write_text(MONITOR)
    quiet = "[[step]]\nrun = \"pkill -f '^/usr/bin/python3.*client write'\"\non = 'client'\n"
    (time, size), _ = play(repo, agent, f"{quiet}[[step]]\nexpect = {{ command = '/usr/bin/python3 {Path.cwd()}/monitor.py {path}', on = 'n1' }}")
    downtimes = {(f"downtime after detection, {name}", "s"): statistics.median(downtime(repo, agent, fault) for _ in range(ROUNDS)) for name, fault in FAULTS.items()}
    return {("monitor of the primary", "ms"): time, ("its largest process", "MB"): size, **downtimes, ("downtime in sum", "s"): sum(downtimes.values())}
