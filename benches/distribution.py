"""A quick check of every installed agent: its time, its memory and its findings."""

import json
import os
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import NONCONFORMANT, Command, shell, time_once
from figures import print_comparison
from host import OCFKIT, REPO, mount_empty_run

JOBS = 4 * len(os.sched_getaffinity(0))
# One entry of `subjects` in a JSON report.
Subject = dict[str, Any]


@dataclass
class CheckRun:
    seconds: float
    megabytes: float
    subjects: list[Subject]

    def seconds_per_job(self, key: str) -> float:
        """What each job would take if there were nothing else to do, and all ended together."""
        return float(sum(subject[key] for subject in self.subjects)) / JOBS

    def verdicts_and_findings(self) -> set[str]:
        found = set()
        for subject in self.subjects:
            found.add(f"{subject['name']} {subject['verdict']}")
            for result in subject["results"]:
                if result["outcome"] == "fail":
                    found.add(f"{subject['name']} {result['level']} {result['id']}")
        return found


def completed_life_cycle(subject: Subject) -> bool:
    """Whether it started, was seen to run, and went on to a stop."""
    calls = {(cell["action"], cell["state"]) for cell in subject.get("matrix", [])}
    return ("monitor", "running") in calls and ("stop", "running") in calls


def kilobytes_of(process_dir: Path, program: os.stat_result) -> int:
    """A process's share of the pages that it uses, if it runs that program."""
    try:
        if not os.path.samestat((process_dir / "exe").stat(), program):
            return 0
        after_label = (process_dir / "smaps_rollup").read_text().split("Pss:")[1]
        return int(after_label.split()[0])
    except (OSError, IndexError):
        return 0


def megabytes_of_ocfkit() -> float:
    """Summed over all of its processes."""
    program = OCFKIT.stat()
    return sum(kilobytes_of(process_dir, program) for process_dir in Path("/proc").glob("[0-9]*")) / 1024


def check_installed(report: Path) -> CheckRun:
    report.unlink(missing_ok=True)
    # Some of Debian's agents have known faults.
    check = Command(f"{OCFKIT} check --installed --quick --jobs {JOBS} --report {report}", expect=NONCONFORMANT)
    peak = 0.0
    with ThreadPoolExecutor() as executor:
        timing = executor.submit(time_once, check)
        while not timing.done():
            peak = max(peak, megabytes_of_ocfkit())
            wait([timing], timeout=1)
    return CheckRun(timing.result(), peak, json.loads(report.read_text())["subjects"])


def print_run(run: CheckRun) -> None:
    lived = [subject for subject in run.subjects if completed_life_cycle(subject)]
    on_mocks = sum(1 for subject in lived if subject.get("mocked"))
    print(f"{len(run.subjects)} agents; {len(lived) - on_mocks} lived on the real thing, and {on_mocks} on mocks")
    in_calls = run.seconds_per_job("agent_seconds")
    print_comparison("check --installed --quick", run.seconds, f"the agents' calls over {JOBS} jobs", in_calls, "s")
    print_comparison("  the same", run.seconds, "their checks over those jobs", run.seconds_per_job("seconds"), "s")
    print(f"  {run.megabytes:.0f} MB in all of ocfkit's processes outside the guests")


def measure() -> None:
    """The reports stay in target/, as installed-1.json and so on."""
    # The agents are in sandboxes, and need the directories that their packages have made in /run.
    shell("umount /run")
    rounds = int(os.environ.get("ROUNDS", "2"))
    findings_by_run: list[set[str]] = []
    for number in range(1, rounds + 1):
        run = check_installed(REPO / f"target/installed-{number}.json")
        print_run(run)
        findings_by_run.append(run.verdicts_and_findings())
    first, *others = findings_by_run
    unsteady = sorted(first.union(*others) - first.intersection(*others))
    print(f"{len(first)} verdicts and findings; {len(unsteady)} are not in every run")
    for finding in unsteady:
        print(f"  {finding}")
    mount_empty_run()
