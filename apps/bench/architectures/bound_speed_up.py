"""The best speed-up over one thread that the cut of the work allows on more cores than this machine has."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from compare_architectures import run_command
from networks import NETWORKS

CORES = (8, 16, 64)
ROUNDS = 3
WORKLOADS = [
    "lenet",
    "resnet",
    "transformer",
    "resnet50_infer1",
    "resnet50_train",
    "bert_infer1",
    "gpt_train",
]


def bounds(command: list[str], folder: Path) -> list[str]:
    def milliseconds(threads: int) -> float:
        text = subprocess.check_output(
            [*command, "--time-tasks", f"--threads={threads}"], cwd=folder, text=True
        )
        return float(json.loads(text.splitlines()[-1])["ms"])

    # Other programs only ever add time, so each team counts with its best round.
    rounds = [[milliseconds(threads) for threads in (1, *CORES)] for _ in range(ROUNDS)]
    alone, *teams = map(min, zip(*rounds, strict=True))
    return [f"{alone / team:.1f}" for team in teams]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS)
    parser.add_argument("--programs", type=Path, required=True, help="holds gradweave and gradweave_bench")
    options = parser.parse_intermixed_args()
    programs = options.programs.resolve()
    print(f"| Workload | {' | '.join(f'{cores} cores' for cores in CORES)} |\n|---|{'--:|' * len(CORES)}")
    for name in options.workloads:
        with tempfile.TemporaryDirectory() as folder:
            command = [str(programs / "gradweave_bench"), name, "--seconds=1"]
            if name in NETWORKS:
                peer = [
                    sys.executable,
                    str(Path(__file__).with_name("time_peer.py")),
                    "in_tensorflow",
                    name,
                    folder,
                ]
                subprocess.run(peer, stdin=subprocess.DEVNULL, check=True)
                command = run_command(programs / "gradweave", name.endswith("_train"))
            print(f"| {name} | {' | '.join(bounds(command, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
