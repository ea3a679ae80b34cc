"""Runs and times commands. One that ends with an unexpected exit code fails the benchmark, and shows its output."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

SUCCESS = (0,)
# What ocfkit gives for a subject that breaks a `must` rule.
NONCONFORMANT = (1,)
SHOWN_OUTPUT_LINES = 60


class BenchmarkError(Exception):
    """What was measured did not do its work, so its time says nothing."""

    def __init__(self, problem: str, output: str) -> None:
        last_lines = output.splitlines()[-SHOWN_OUTPUT_LINES:]
        super().__init__("\n".join([problem, *last_lines]))


@dataclass(frozen=True)
class Command:
    """A program with its arguments, which are split as by a shell but run without one."""

    line: str
    expect: Collection[int]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None

    def full_env(self) -> dict[str, str]:
        return {**os.environ, **self.env}

    def check_exit_code(self, code: int, output: str) -> None:
        if code not in self.expect:
            expected = " or ".join(map(str, self.expect))
            raise BenchmarkError(f"`{self.line}` exited with {code}, and not with {expected}:", output)

    def run(self, wrapper: Sequence[str] = ()) -> str:
        """Returns its standard output. `wrapper` is a program that runs it and passes its exit code on."""
        words = [*wrapper, *shlex.split(self.line)]
        process = subprocess.run(
            words, env=self.full_env(), cwd=self.cwd, capture_output=True, text=True, errors="replace"
        )
        self.check_exit_code(process.returncode, process.stdout + process.stderr)
        return process.stdout


def shell_command(script: str) -> Command:
    """A shell script in which every command must succeed."""
    return Command(shlex.join(["sh", "-ec", script]), expect=SUCCESS)


def shell(script: str) -> str:
    return shell_command(script).run()


def time_once(command: Command) -> float:
    """In seconds."""
    started_at = time.monotonic()
    command.run()
    return time.monotonic() - started_at


def time_with_hyperfine(command: Command, runs: int) -> float:
    """The median of several runs, in seconds."""
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile("w+", errors="replace") as log:
        options = ["--shell=none", "--show-output", "--runs", str(runs), "--export-json", report.name]
        # Hyperfine can expect only 0. The code of every run is checked below.
        if any(code != 0 for code in command.expect):
            options.append("--ignore-failure")
        hyperfine = subprocess.run(
            ["hyperfine", *options, command.line], env=command.full_env(), cwd=command.cwd, stdout=log, stderr=log
        )
        log.seek(0)
        output = log.read()
        if hyperfine.returncode != 0:
            raise BenchmarkError(f"`{command.line}` failed:", output)
        result = json.load(report)["results"][0]
    for code in result["exit_codes"]:
        command.check_exit_code(code, output)
    return float(result["median"])


def compare_times(commands: Sequence[Command], rounds: int, runs: int = 1) -> list[float]:
    """The median seconds of each command. Each round begins with another one, so that none always runs first."""
    times: list[list[float]] = [[] for _ in commands]
    for round_number in range(rounds):
        for offset in range(len(commands)):
            index = (round_number + offset) % len(commands)
            times[index].append(time_with_hyperfine(commands[index], runs))
    return [statistics.median(samples) for samples in times]


def peak_megabytes(command: Command) -> float:
    """The peak resident size of its largest single process."""
    with tempfile.NamedTemporaryFile("r") as report:
        command.run(wrapper=["/usr/bin/time", "--quiet", "--format=%M", f"--output={report.name}"])
        return int(report.read()) / 1024
