"""Our agent for Redis beside Debian's: the cost of a monitor, and the write downtime of the standard stories."""

import json
import statistics
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from commands import NONCONFORMANT, SUCCESS, BenchmarkError, Command
from figures import Figures, Metric, print_comparison
from host import AGENTS_DIR, BUILD_DIR, OCFKIT, REPO
from scenarios import ROUNDS, play_monitor, time_monitor_command

FAULTS_BY_STORY = {
    "cluster-switchover": "switchover",
    "cluster-crash": "kill -9",
    "cluster-found-stopped": "outside stop",
    "cluster-node-loss": "power loss",
}
SKIPPED_STORIES = "cluster-move,cluster-partition,cluster-lagging-replica,cluster-wrong-order"
SUITE = REPO / "examples/replicated.toml"
SET_UP = (
    "install -d -o redis -g redis {dir}/data {dir}/run; "
    r"printf 'protected-mode no\\ndir %s\\n' {dir}/data >{dir}/redis.conf"
)
# An object of a JSON report.
Json = dict[str, Any]


@dataclass(frozen=True)
class RedisAgent:
    # Its name in SUITE.
    subject: str
    name: str
    path: str
    # The TOML for the parameter that names its directory.
    directory_parameter: str
    check_exit_codes: Collection[int]


OURS = RedisAgent(
    subject="redis",
    name="ocf:ocfkit:redis",
    path=f"{BUILD_DIR}/redis",
    directory_parameter='directory = "{dir}/data"',
    check_exit_codes=SUCCESS,
)
DEBIANS = RedisAgent(
    subject="debian-redis",
    name="ocf:heartbeat:redis",
    path=f"{AGENTS_DIR}/.heartbeat/redis",
    directory_parameter='rundir = "{dir}/run"',
    # It has known faults, but a run may be lucky and lose no write.
    check_exit_codes=SUCCESS + NONCONFORMANT,
)


def measure_monitor(agent: RedisAgent) -> Figures:
    return play_monitor(f"""version = 1
[[setup]]
run = "{SET_UP}"
[[resource]]
id = "db"
agent = "{agent.name}"
promotable = {{}}
parameters = {{ config = "{{dir}}/redis.conf", {agent.directory_parameter} }}
[[step]]
expect = {{ running.db = 3, promoted.db = 1, on = "promoted:db", command = "{time_monitor_command(agent.path)}" }}
""")


def detection_seconds(subject: Json, story: Json) -> float:
    """The time from the last write before a story until a monitor failed or a node was fenced. 0 if neither."""
    last_write = max(
        burst["to"]
        for burst in subject["history"]["writes"]
        if burst["fate"] != "stray" and burst["from"] < story["from"]
    )
    for event in subject["timeline"]:
        is_in_story = story["from"] <= event["seconds"] < story["to"]
        if is_in_story and event["bad"] and ("monitor" in event["text"] or event["kind"] == "fencing"):
            return max(0.0, float(event["seconds"] - last_write))
    return 0.0


def measure_downtimes(agent: RedisAgent) -> dict[str, float]:
    """For each fault, the longest gap between acknowledged writes, less the time until the fault was detected."""
    check = f"{OCFKIT} check --cluster --suite {SUITE} --subject {agent.subject} --skip {SKIPPED_STORIES} --format json"
    report = Command(check, expect=agent.check_exit_codes).run()
    subject = json.loads(report)["subjects"][0]
    stories = {story["name"]: story for story in subject["history"]["stories"]}
    downtimes = {}
    for name, fault in FAULTS_BY_STORY.items():
        story = stories.get(name, {})
        if "lost" not in story:
            raise BenchmarkError(f"{agent.name} did not get through {name}:", json.dumps(subject))
        downtimes[fault] = story["outage"] - detection_seconds(subject, story)
    return downtimes


def measure_agent(agent: RedisAgent) -> Figures:
    figures = measure_monitor(agent)
    rounds = [measure_downtimes(agent) for _ in range(ROUNDS)]
    total = 0.0
    for fault in FAULTS_BY_STORY.values():
        median = statistics.median(downtimes[fault] for downtimes in rounds)
        figures[Metric(f"downtime after detection, {fault}", "s")] = median
        total += median
    figures[Metric("downtime in sum", "s")] = total
    return figures


def measure() -> None:
    ours = measure_agent(OURS)
    theirs = measure_agent(DEBIANS)
    for metric, figure in ours.items():
        print_comparison(metric.name, figure, "Debian's", theirs[metric], metric.unit)
