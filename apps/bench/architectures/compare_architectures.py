"""Times common architectures in gradweave and its peers in turn. gradweave runs TensorFlow's graph."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from networks import NETWORKS

# The Python environment, the module and its function. ONNX Runtime does not train.
PEERS = {
    "TensorFlow": ("tf", "in_tensorflow", "make_step"),
    "PyTorch": ("torch", "in_torch", "make_step"),
    "ONNX Runtime": ("ort", "in_onnxruntime", "make_step"),
    "PyTorch, bf16": ("torch", "in_torch", "make_bf16_step"),
    "ONNX Runtime, int8": ("ort", "in_onnxruntime", "make_int8_step"),
}
SECONDS = 1
# Lets the threads of the last runner stop spinning.
PAUSE_SECONDS = 0.25


class Mode(NamedTuple):
    peers: list[str]
    # The first peer leaves this file, and the logits that ours must match within the tolerance.
    file: str
    flags: list[str]
    tolerance: float


MODES = {
    "float32": Mode(list(PEERS)[:3], "graph.pb", [], 1e-4),
    "bf16": Mode(list(PEERS)[:4], "graph.pb", ["--precision", "bf16"], 5e-2),
    "int8": Mode(list(PEERS)[4:], "int8.onnx", [], 1e-1),
}


class Peer:
    def __init__(self, name: str, environments: Path, network: str, folder: Path) -> None:
        environment, module, maker = PEERS[name]
        self.name = name
        self.command: list[str | Path] = [
            environments / environment / "bin/python",
            Path(__file__).with_name("time_peer.py"),
            module,
            network,
            folder,
            maker,
        ]
        self.process: subprocess.Popen[str] | None = None

    def median_ms(self) -> float:
        """The process starts with its first turn, so that it does not disturb another's."""
        self.process = self.process or subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdin and self.process.stdout
        print(SECONDS, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline() or sys.exit(f"{self.name} failed")
        time.sleep(PAUSE_SECONDS)
        return float(answer)

    def close(self) -> None:
        if self.process:
            self.process.communicate()


def run_command(program: Path, trains: bool, mode: Mode = MODES["float32"]) -> list[str]:
    return [str(program), "run", mode.file, *mode.flags, "--feed", "x=x.npy", "--time"] + (
        ["--init", "init", "--feed", "labels=labels.npy", "--target", "train"]
        if trains
        else ["--fetch", "logits=ours.npy"]
    )


def our_ms(program: Path, folder: Path, trains: bool, mode: Mode) -> float:
    done = subprocess.run(
        run_command(program, trains, mode), cwd=folder, stdout=subprocess.PIPE, text=True, check=True
    )
    if not trains:
        expected = np.load(folder / "logits.npy")
        error = np.abs(np.load(folder / "ours.npy") - expected).max() / np.abs(expected).max()
        if not error < mode.tolerance:
            sys.exit(f"gradweave's logits differ from {mode.peers[0]}'s by {error:.1e} of the largest")
    return float(json.loads(done.stdout.splitlines()[-1])["ms"])


def compare(options: argparse.Namespace, network: str, folder: Path) -> list[str]:
    trains = network.endswith("_train")
    mode = MODES[options.precision]
    names = [name for name in mode.peers if not trains or PEERS[name][0] != "ort"]
    peers = [Peer(name, options.envs, network, folder) for name in names]
    rounds = [
        [*(peer.median_ms() for peer in peers), our_ms(options.program.resolve(), folder, trains, mode)]
        for _ in range(options.rounds)
    ]
    for peer in peers:
        peer.close()
    *theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    ratios = [min(times[:-1]) / times[-1] for times in rounds]
    cells = [f"{ms:#.3g}".rstrip(".") if ms < 1000 else f"{ms:.0f}" for ms in (ours, *theirs)]
    cells[1:] = [cells[1 + names.index(name)] if name in names else "" for name in mode.peers]
    return [network, *cells, f"**{min(theirs) / ours:.2f}** ({min(ratios):.2f} to {max(ratios):.2f})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", help=f"by default all: {', '.join(NETWORKS)}")
    parser.add_argument("--program", type=Path, required=True, help="the command gradweave")
    parser.add_argument("--envs", type=Path, required=True, help="holds the environments tf, torch and ort")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--precision", choices=MODES, default="float32", help="int8 runs ONNX Runtime's file")
    options = parser.parse_intermixed_args()
    if unknown := set(options.networks) - set(NETWORKS):
        parser.error(f"there is no network {unknown.pop()}; choose from {', '.join(NETWORKS)}")
    networks, peers = options.networks or list(NETWORKS), MODES[options.precision].peers
    if options.precision == "int8":
        networks = [name for name in networks if "_infer" in name] or parser.error("int8 is for inference")
    print(f"| Workload | gradweave | {' | '.join(peers)} | Ratio |\n|---|{'--:|' * (len(peers) + 2)}")
    for network in networks:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(compare(options, network, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
