"""Time the automatic choice of workers and threads, or of cohort size, against manual ones.

    python scripts/benchmark_workers.py [--cohorts] [--repeats 3] [OVERRIDE ...]

Each figure is a whole command without its report, from an empty store: the least of the repeats.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

import loky
from tabulate import tabulate

STUDIES = {
    1: ["seeds=1"],
    4: ["regularizer=l1,l2,elastic", "seeds=1"],
    20: ["regularizer=l1,l2,elastic", "seeds=5"],
    200: ["regularizer=l1,l2,elastic", "seeds=50"],
}
ABLATE = ["-m", "ablate"]

# Python's arguments and its environment. The automatic choice comes first.
Choices = dict[str, tuple[list[str], dict[str, str]]]


def worker_choices(cores: int) -> Choices:
    return {
        "auto": (ABLATE, {}),
        "1 worker, 1 thread": ([*ABLATE, "workers=1"], {"OMP_NUM_THREADS": "1"}),
        f"1 worker, {cores} threads": ([*ABLATE, "workers=1"], {}),
        **{f"{n} workers": ([*ABLATE, f"workers={n}"], {}) for n in (cores, 2 * cores)},
    }


def cohort_choices() -> Choices:
    """The size is no setting, so it is changed inside the one process that trains."""
    changes = {f"{n} at a time": f"loop.MAX_COHORT['cpu'] = {n}" for n in (4, 8, 30, 100)}
    program = "from ablate.engine import loop; {}; from ablate.cli.main import main; main()"
    return {
        label: (["-c", program.format(change), "workers=1"], {})
        for label, change in ({"auto": "pass"} | changes).items()
    }


def timed(arguments: list[str], environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        subprocess.run(
            [sys.executable, *arguments, "report=false", "-m"],
            cwd=folder,
            env=os.environ | environment,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*", help="added to every command")
    parser.add_argument("--runs", type=int, action="append", choices=STUDIES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cohorts", action="store_true", help="vary their size, on one worker")
    options, table = parser.parse_args(), []
    manners = cohort_choices() if options.cohorts else worker_choices(loky.cpu_count())
    for runs in options.runs or STUDIES:
        words = [*STUDIES[runs], *options.overrides]
        rounds = [
            [timed([*arguments, *words], extra) for arguments, extra in manners.values()]
            for _ in range(options.repeats)
        ]
        automatic, *manual = map(min, zip(*rounds, strict=True))
        table.append([runs, automatic, *manual, automatic / min(manual)])
    print(tabulate(table, ["runs", *manners, "auto / best"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
