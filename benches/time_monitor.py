"""Prints the milliseconds and the megabytes of a primary's monitor: time_monitor.py AGENT

It runs on a node of a scenario, and calls the agent with the variables of the last call that Pacemaker made there.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

PROMOTED = 8
RUNS = 21


def monitor_env() -> dict[str, str]:
    last_env = json.loads(Path("/run/ocfkit-spy.db.call").read_text())[1]
    env = {name: value for name, value in last_env.items() if "meta_notify_" not in name}
    env["OCF_RESKEY_CRM_meta_interval"] = "2000"
    env["OCF_RESKEY_CRM_meta_role"] = "Promoted"
    env["OCF_RESKEY_CRM_meta_timeout"] = "10000"
    return env


def run_monitor(command: list[str], env: dict[str, str]) -> str:
    """Returns its error output."""
    monitor = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if monitor.returncode != PROMOTED:
        output = monitor.stdout + monitor.stderr
        sys.exit(f"`{' '.join(command)}` exited with {monitor.returncode}, and not with {PROMOTED}:\n{output}")
    return monitor.stderr


def main() -> None:
    command = [sys.argv[1], "monitor"]
    env = monitor_env()
    peak_kilobytes = int(run_monitor(["/usr/bin/time", "-f", "%M", *command], env).split()[-1])
    times = []
    for _ in range(RUNS):
        started_at = time.monotonic()
        run_monitor(command, env)
        times.append(time.monotonic() - started_at)
    print(1000 * statistics.median(times), peak_kilobytes / 1024)


if __name__ == "__main__":
    main()
