#!/usr/bin/env python3
"""Prints the time and the bytes of one step of mnist_lenet, alone and on two ranks. Run `./run build` first.

A step's time is the median distance between the events that it logs. The set-ups take turns, and the table
has each one's best round. Bytes are what the network device counts: a long job's less a short one's.
"""

import argparse
import csv
import itertools
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TWO_HOSTS = [str(HERE / "two_hosts.sh")]
# Each host takes itself for a whole machine, so mpirun cannot give their ranks different cores.
CORES = " ".join(map(str, sorted(os.sched_getaffinity(0))))
OWN_CORE = ["bash", "-c", f'cores=({CORES}); exec taskset -c "${{cores[OMPI_COMM_WORLD_RANK]}}" "$@"', "bash"]
# The launcher, and the threads of each process.
SETUPS = {
    "1 process, 1 thread": ([], 1),
    "1 process, 2 threads": ([], 2),
    "2 ranks, shared memory": (["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"], 1),
    "2 ranks, TCP between two network namespaces": (TWO_HOSTS + OWN_CORE, 1),
    "The same over 1 Gbit/s, with a delay of 1 ms": (["env", "SLOW_CABLE=1 1", *TWO_HOSTS, *OWN_CORE], 1),
}


def train(programs: Path, launcher: list[str], threads: int, batch: int, steps: int) -> tuple[float, str]:
    """The milliseconds of a step, and the job's standard error."""
    with tempfile.TemporaryDirectory() as logdir:
        flags = [f"--threads={threads}", f"--batch-size={batch}", f"--steps={steps}", f"--logdir={logdir}"]
        job = subprocess.run([*launcher, programs / "mnist_lenet", *flags], capture_output=True, text=True)
        if job.returncode != 0:
            raise SystemExit(job.stderr)
        events = subprocess.check_output(
            [programs / "gradweave", "events", logdir, "--tag=Cross_Entropy", "--csv"], text=True
        )
    times = [float(row["wall_time"]) for row in csv.DictReader(events.splitlines())]
    return 1e3 * statistics.median(
        later - earlier for earlier, later in itertools.pairwise(times)
    ), job.stderr


def bytes_sent(programs: Path, steps: int) -> int:
    return int(re.findall(r"second host: (\d+)", train(programs, TWO_HOSTS, 1, 100, steps)[1])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=HERE.parents[2] / "build/release/bin")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    programs = arguments.programs.resolve()

    print(f"Load before the start: {os.getloadavg()[0]:.1f}\n")
    steps_by_batch = {100: 60, 1000: 15}
    times: dict[tuple[str, int], list[float]] = {}
    for _, batch, name in itertools.product(range(arguments.rounds), steps_by_batch, SETUPS):
        times.setdefault((name, batch), []).append(
            train(programs, *SETUPS[name], batch, steps_by_batch[batch])[0]
        )
    print("| Set-up | Batch 100 | Batch 1000 |\n|---|---|---|")
    for name in SETUPS:
        print(f"| {name} |", *(f"{min(times[name, batch]):.1f} ms |" for batch in steps_by_batch))
    print(
        f"\nA rank sends {(bytes_sent(programs, 25) - bytes_sent(programs, 5)) / 20e6:.2f} MB in each step."
    )


if __name__ == "__main__":
    main()
