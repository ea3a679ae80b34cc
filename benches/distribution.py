"""A quick check of every installed agent: its time, its memory and its findings."""
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

JOBS = 4 * len(os.sched_getaffinity(0))


@dataclass
class Run:
    seconds: float
    megabytes: float
    subjects: list[dict]

    def share_of(self, key: str) -> float:
        """What each job would take if there were nothing else to do, and all ended together."""
        return sum(subject[key] for subject in self.subjects) / JOBS

    def findings(self) -> set[str]:
        verdicts = {f"{subject['name']} {subject['verdict']}" for subject in self.subjects}
        results = ((subject["name"], result) for subject in self.subjects for result in subject["results"])
        return verdicts | {f"{name} {result['level']} {result['id']}" for name, result in results if result["outcome"] == "fail"}

    def lived(self, on_mocks: bool) -> int:
        """How many started, were seen to run, and went on to a stop."""
        def has_lived(subject: dict) -> bool:
            seen = {(cell["action"], cell["state"]) for cell in subject.get("matrix", [])}
            return {("monitor", "running"), ("stop", "running")} <= seen

        return sum(has_lived(subject) and bool(subject.get("mocked")) == on_mocks for subject in self.subjects)


def kilobytes(process: Path, program: os.stat_result) -> int:
    """Its share of the pages that it uses, if it runs that program."""
    try:
        if not os.path.samestat((process / "exe").stat(), program):
            return 0
        return int((process / "smaps_rollup").read_text().split("Pss:")[1].split()[0])
    except (OSError, IndexError):
        return 0


def measure(ocfkit: Path, report: Path) -> Run:
    command = [ocfkit, "check", "--installed", "--quick", "--jobs", str(JOBS), "--report", report]
    began, peak, program = time.monotonic(), 0, ocfkit.stat()
    check = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    while check.poll() is None:
        peak = max(peak, sum(kilobytes(process, program) for process in Path("/proc").glob("[0-9]*")))
        time.sleep(1)
    return Run(time.monotonic() - began, peak / 1024, json.loads(report.read_text())["subjects"])
