"""Times gradweave and its peers in turn, and prints a table of times and ratios."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# The Python environment, the module in peers/ and its mode.
PEERS = {
    "TensorFlow": ("tf", "with_tensorflow", "eager"),
    "TensorFlow-XLA": ("tf", "with_tensorflow", "compiled"),
    "PyTorch": ("torch", "with_torch", "eager"),
    "PyTorch-compiled": ("torch", "with_torch", "compiled"),
    "JAX": ("jax", "with_jax", "compiled"),
}
# Lets the threads of the last runner stop spinning.
PAUSE_SECONDS = 0.25


class Peer:
    """A peer's process. It stays alive between rounds, so that it compiles each workload once."""

    def __init__(self, name: str, environments: Path, batches: str) -> None:
        environment, *arguments = PEERS[name]
        command = [environments / environment / "bin/python", Path(__file__).parent / "peers/serve.py"]
        self.name = name
        self.process = subprocess.Popen(
            [*command, *arguments, batches], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def median_ms(self, workload: dict[str, Any], seconds: float) -> float:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({**workload, "seconds": seconds}), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.name} failed on {workload['workload']}")
        return float(answer)


def run_bench(options: argparse.Namespace, *arguments: str, quiet: bool = False) -> list[dict[str, Any]]:
    """A quiet run shows its messages only if it fails, so that they do not break up the table."""
    command = [options.bench, *(["--data", options.data] if options.data else []), *arguments]
    messages = subprocess.PIPE if quiet else None
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=messages, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr or done.returncode)
    return [json.loads(line) for line in done.stdout.splitlines()]


def compare(
    options: argparse.Namespace, workload: dict[str, Any], peers: list[Peer], peak: float
) -> list[str]:
    ours: list[dict[str, Any]] = []
    theirs: dict[str, list[float]] = {peer.name: [] for peer in peers}
    for _ in range(options.rounds):
        for peer in peers:
            theirs[peer.name].append(peer.median_ms(workload, options.seconds))
            time.sleep(PAUSE_SECONDS)
        ours += run_bench(options, workload["workload"], "--seconds", str(options.seconds), quiet=True)
    ms = statistics.median(timing["ms"] for timing in ours)
    medians = [statistics.median(times) for times in theirs.values()]
    by_round = [min(times) / timing["ms"] for timing, *times in zip(ours, *theirs.values(), strict=True)]
    return [
        workload["workload"],
        *(f"{value:#.3g}".rstrip(".") if value < 1000 else f"{value:.0f}" for value in (ms, *medians)),
        f"**{min(medians) / ms:.1f}** ({min(by_round):.1f} to {max(by_round):.1f})",
        f"{statistics.median(timing['gflops'] for timing in ours) / peak:.0%}",
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", help="by default the main ones; `extra` stands for the others"
    )
    parser.add_argument("--bench", type=Path, required=True, help="the program gradweave_bench")
    parser.add_argument("--envs", type=Path, required=True, help="holds the environments tf, torch and jax")
    parser.add_argument("--data", help="MNIST's folder")
    parser.add_argument("--peer", action="append", choices=PEERS, help="by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing, for each runner in each round")
    return parser.parse_intermixed_args()


def main() -> None:
    options = parse_options()
    known = {entry["workload"]: entry for entry in run_bench(options, "--list") if "layers" in entry}
    names = options.workloads
    if names in ([], ["extra"]):
        names = [name for name, entry in known.items() if entry["extra"] == bool(options.workloads)]

    with tempfile.TemporaryDirectory() as batches:
        run_bench(options, *names, "--write-batches", batches)
        machine = run_bench(options, "--peak")[0]
        print(f"{machine['threads']} threads, {machine['instruction_set']}, ", end="")
        print(f"a peak of {machine['gflops']:.0f} GFLOP/s. Times are in ms.\n")
        peers = [Peer(name, options.envs, batches) for name in options.peer or PEERS]
        head = ["Workload", "gradweave", *(peer.name for peer in peers), "Ratio", "Of peak"]
        print(f"| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
        for name in names:
            print(f"| {' | '.join(compare(options, known[name], peers, machine['gflops']))} |", flush=True)
        for peer in peers:
            peer.process.communicate()


if __name__ == "__main__":
    main()
