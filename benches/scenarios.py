"""Takes figures from scenarios, which run on real Pacemaker nodes."""

import json
import os
import shutil
from pathlib import Path

from commands import SUCCESS, Command
from figures import Figures, Metric
from host import OCFKIT, REPO

# Each figure is the median of this many clusters.
ROUNDS = int(os.environ.get("ROUNDS", "3"))


def play(scenario: str) -> list[float]:
    """Runs a scenario, and returns the numbers that its last command printed."""
    Path("scenario.toml").write_text(scenario)
    report = Command(f"{OCFKIT} scenario scenario.toml --format json", expect=SUCCESS).run()
    results = json.loads(report)["subjects"][0]["results"]
    messages = [result["message"] for result in results if "printed: " in result["message"]]
    printed = messages[-1].split("printed: ")[1]
    return [float(word) for word in printed.split()]


def time_monitor_command(agent: Path | str) -> str:
    """The command that times a monitor on the primary's node."""
    script = shutil.copy(REPO / "benches/time_monitor.py", Path.cwd())
    return f"/usr/bin/python3 {script} {agent}"


def play_monitor(scenario: str) -> Figures:
    """For a scenario that ends with `time_monitor_command`."""
    milliseconds, megabytes = play(scenario)
    return {Metric("monitor of the primary", "ms"): milliseconds, Metric("its largest process", "MB"): megabytes}
