"""Runs each example beside its Keras twin, and prints a table of their scores and start-to-end times.

Every other Python file in this folder that has a literal `JOB` is the twin of the example of its name:

    JOB = {"arguments": ["{tables}/titanic.csv", "{seed}"], "higher_is_better": True}

Both get those arguments, run in an empty folder, and print `Name: score` last. `{seed}` is the seed,
`{tables}` the folder that `./run tables` fills, and `{scratch}` a folder that all runs of the job share. The
optional `"prepare": ["script.py", ARGUMENTS...]` names a script in this folder that first puts data there,
untimed.
"""

import argparse
import ast
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent


class Result(NamedTuple):
    name: str
    score: float
    seconds: float


def find_jobs() -> dict[str, dict[str, Any]]:
    """The twins are parsed and not imported, so that only their own processes load Keras."""
    jobs = {}
    for path in sorted(FOLDER.glob("*.py")):
        for statement in ast.parse(path.read_text()).body:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "JOB":
                jobs[path.stem] = ast.literal_eval(statement.value)
    return jobs


def call(command: list[str]) -> tuple[str, float]:
    """The standard output, and the seconds from start to end."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3"}
        start = time.perf_counter()
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=folder, env=environment, check=False
        )
        seconds = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout, seconds


def measure(command: list[str]) -> Result:
    output, seconds = call(command)
    name, _, score = output.splitlines()[-1].rpartition(": ")
    return Result(name, float(score), seconds)


def describe(results: list[Result]) -> str:
    scores = [result.score for result in results]
    return f"{statistics.mean(scores):.4g} ({min(scores):.4g} to {max(scores):.4g})"


def compare(name: str, job: dict[str, Any], options: argparse.Namespace) -> list[str]:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as scratch:

        def filled(arguments: list[str], seed: int = 0) -> list[str]:
            return [
                text.format(tables=options.tables.resolve(), scratch=scratch, seed=seed) for text in arguments
            ]

        if "prepare" in job:
            call([sys.executable, str(FOLDER / job["prepare"][0]), *filled(job["prepare"][1:])])
        for seed in range(options.seeds):
            arguments = filled(job["arguments"], seed)
            ours.append(measure([str(options.programs.resolve() / name), *arguments]))
            theirs.append(measure([sys.executable, str(FOLDER / f"{name}.py"), *arguments]))
    own, peer = (statistics.median(result.seconds for result in results) for results in (ours, theirs))
    score = ours[0].name + ("" if job.get("higher_is_better", True) else " (lower is better)")
    times = [f"{own:.1f} s", f"{peer:.1f} s", f"**{peer / own:.1f}**"]
    return [f"`{name}`", score, describe(ours), describe(theirs), *times]


def main() -> None:
    jobs = find_jobs()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", help=f"by default all: {', '.join(jobs)}")
    parser.add_argument("--programs", type=Path, required=True, help="the folder of the built examples")
    parser.add_argument("--tables", type=Path, default=FOLDER.parents[2] / "build/tables")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_intermixed_args()
    if unknown := sorted(set(options.jobs) - set(jobs)):
        parser.error(f"there is no twin for {', '.join(unknown)}; the jobs are {', '.join(jobs)}")
    print("| Job | Score | gradweave | Keras | gradweave's time | Keras's time | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in options.jobs or jobs:
        print(f"| {' | '.join(compare(name, jobs[name], options))} |", flush=True)


if __name__ == "__main__":
    main()
