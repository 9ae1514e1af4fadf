"""Serves the same ONNX files with apps/examples/serve.cc and with ONNX Runtime, in turn."""

import argparse
import contextlib
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from in_onnxruntime import serialized
from networks import NETWORKS, Network, transformer


@dataclass
class Service:
    network: Network
    free_axis: int
    largest: int
    requests: int
    callers: tuple[int, ...] = (1, 8)
    has_neighbour: bool = False


SERVICES = {
    "small_transformer": Service(transformer((1, 200), 2000, 128, 2, causal=False), 1, 200, 200),
    "bert": Service(NETWORKS["bert_infer1"], 1, 128, 64),
    "mobilenet": Service(NETWORKS["mobilenet_infer1"], 0, 4, 120),
    "resnet50": Service(NETWORKS["resnet50_infer1"], 0, 4, 24),
    "resnet50_alone": Service(NETWORKS["resnet50_infer1"], 0, 1, 40, (1,)),
    "resnet50_neighbour": Service(NETWORKS["resnet50_infer1"], 0, 1, 40, (1,), has_neighbour=True),
}
COLUMNS = ["Requests a second", "At first sight", "p99, ms", "Peak, MB", "At the end, MB"]


def take_a_fifth_of_a_core() -> None:
    while True:
        end = time.process_time() + 0.003
        while time.process_time() < end:
            pass
        time.sleep(0.012)


@contextlib.contextmanager
def neighbour(is_there: bool) -> Iterator[None]:
    process = multiprocessing.Process(target=take_a_fifth_of_a_core, daemon=True)
    if is_there:
        process.start()
    yield
    if is_there:
        process.kill()


def measure(server: list[str], model: Path, service: Service, callers: int) -> list[float]:
    numbers = map(str, (callers, service.requests, service.largest))
    with neighbour(service.has_neighbour):
        text = subprocess.check_output([*server, str(model), *numbers], text=True)
    first, again = map(float, re.findall(r"([\d.]+) requests", text))
    memory = [int(kilobytes) * 1024e-6 for kilobytes in re.findall(r"(\d+) kB", text)]
    return [again, first, float(re.findall(r"p99 ([\d.]+)", text)[1]), *memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("services", nargs="*", help=f"by default all: {', '.join(SERVICES)}")
    parser.add_argument("--program", required=True, help="the example serve")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    servers = [[options.program], [sys.executable, str(Path(__file__).with_name("serve_in_onnxruntime.py"))]]
    print(f"Each cell is gradweave / ONNX Runtime.\n\n| Model | Callers | {' | '.join(COLUMNS)} |")
    print(f"|---|{'--:|' * (len(COLUMNS) + 1)}")
    for name in options.services or SERVICES:
        service = SERVICES[name]
        with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
            model = Path(file.name)
            model.write_bytes(serialized(service.network, service.free_axis))
            for callers in service.callers:
                rounds = [
                    [measure(server, model, service, callers) for server in servers]
                    for _ in range(options.rounds)
                ]
                cells = [
                    " / ".join(
                        f"{float(f'{statistics.median(one[side][column] for one in rounds):.3g}'):g}"
                        for side in (0, 1)
                    )
                    for column in range(len(COLUMNS))
                ]
                print(f"| {name} | {callers} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
