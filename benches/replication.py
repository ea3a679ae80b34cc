"""One agent for Redis: the cost of a monitor, and the write downtime of the standard stories."""
import json
import statistics
import subprocess
from pathlib import Path

import failover

STORIES = {"cluster-switchover": "switchover", "cluster-crash": "kill -9", "cluster-found-stopped": "outside stop", "cluster-node-loss": "power loss"}
LEFT_OUT = "cluster-move,cluster-partition,cluster-lagging-replica,cluster-wrong-order"
SET_UP = "install -d -o redis -g redis {dir}/data {dir}/run; printf 'protected-mode no\\\\ndir %s\\\\n' {dir}/data >{dir}/redis.conf"


def ocfkit(repo: Path, *words: str) -> dict:
    run = subprocess.run([repo / "target/release/ocfkit", *words, "--format", "json"], capture_output=True, text=True)
    assert run.stdout, run.stderr
    return json.loads(run.stdout)["subjects"][0]


def monitor(repo: Path, agent: str, path: str, parameters: str) -> list[float]:
    Path("monitor.py").write_text(failover.MONITOR)
    Path("monitor.toml").write_text(f"""version = 1
setup = [{{ run = "{SET_UP}" }}]
resource = [{{ id = "db", agent = "{agent}", promotable = {{}}, parameters = {{ config = "{{dir}}/redis.conf", {parameters} }} }}]
step = [{{ expect = {{ running.db = 3, promoted.db = 1, on = "promoted:db", command = "/usr/bin/python3 monitor.py {path}" }} }}]
""")
    return [float(word) for word in ocfkit(repo, "scenario", "monitor.toml")["results"][0]["message"].split("printed: ")[1].split()]


def downtimes(repo: Path, name: str) -> dict[str, float]:
    """The longest gap between acknowledged writes, less the time until a monitor failed or the node was fenced."""
    subject = ocfkit(repo, "check", "--cluster", "--suite", f"{repo}/examples/replicated.toml", "--subject", name, "--skip", LEFT_OUT)
    found = {}
    for story in (story for story in subject["history"]["stories"] if story["name"] in STORIES):
        assert "lost" in story, subject
        last_write = max(burst["to"] for burst in subject["history"]["writes"] if burst["fate"] != "stray" and burst["from"] < story["from"])
        events = (event for event in subject["timeline"] if story["from"] <= event["seconds"] < story["to"])
        alarms = (event["seconds"] for event in events if event["bad"] and ("monitor" in event["text"] or event["kind"] == "fencing"))
        found[STORIES[story["name"]]] = story["outage"] - max(0, next(alarms, last_write) - last_write)
    return found


def measure(repo: Path, name: str, agent: str, path: str, parameters: str) -> dict[tuple[str, str], float]:
    time, size = monitor(repo, agent, path, parameters)
    rounds = [downtimes(repo, name) for _ in range(failover.ROUNDS)]
    medians = {(f"downtime after detection, {fault}", "s"): statistics.median(found[fault] for found in rounds) for fault in STORIES.values()}
    return {("monitor of the primary", "ms"): time, ("its largest process", "MB"): size, **medians, ("downtime in sum", "s"): sum(medians.values())}
