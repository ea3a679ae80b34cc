"""Runs the benchmarks that are named, or all. Each prints our figure, the peer's and their ratio.

Start it through benches/run, since it mounts over directories and changes the network.
"""

import os
import sys
import tempfile
from collections.abc import Callable

import checker
import distribution
import failover
import last_release
import replication
import sdk
import speed
from commands import BenchmarkError, shell
from host import mount_empty_run

BENCHMARKS: dict[str, Callable[[], None]] = {
    "check": checker.measure_check,
    "speed": speed.measure,
    "speed-databases": speed.measure_databases,
    "steadiness": speed.measure_steadiness,
    "own-test": checker.measure_own_test,
    "sdk": sdk.measure,
    "lint": checker.measure_lint,
    "installed": distribution.measure,
    "drop-ins": checker.measure_drop_ins,
    "verify": checker.measure_verify,
    "last-release": last_release.measure,
    "boot": checker.measure_boot,
    "postgresql": failover.measure,
    "redis": replication.measure,
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    for name in names:
        if name not in BENCHMARKS:
            sys.exit(f"there is no benchmark {name}; choose from: {' '.join(BENCHMARKS)}")
    mount_empty_run()
    shell("ip link set lo up")
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        os.chdir(scratch)
        for name in names:
            try:
                BENCHMARKS[name]()
            except BenchmarkError as error:
                sys.exit(f"the benchmark {name} failed: {error}")


if __name__ == "__main__":
    main()
