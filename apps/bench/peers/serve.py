"""Times workloads in one peer, for compare.py: `serve.py MODULE eager|compiled BATCH_FOLDER`.

Each line of input is a workload as `gradweave_bench --list` prints it, with "seconds" added. Each line of
output is its median step in milliseconds. A step is built once, and kept while its workload is asked for.
"""

import importlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from models import Step, Workload

FEWEST_STEPS = 5


def median_ms(step: Step, seconds: float) -> float:
    for index in range(FEWEST_STEPS):
        step(index)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < FEWEST_STEPS or time.perf_counter() < end:
        before = time.perf_counter()
        step(len(times))
        times.append(time.perf_counter() - before)
    return 1000 * statistics.median(times)


def main() -> None:
    # On AMD's processors TensorFlow leaves oneDNN off, although it is faster there too.
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", TF_CPP_MIN_LOG_LEVEL="3")
    peer, folder = importlib.import_module(sys.argv[1]), Path(sys.argv[3])
    steps: dict[str, Step] = {}
    for line in sys.stdin:
        request = json.loads(line)
        name = request["workload"]
        if name not in steps:
            inputs, labels = (np.load(folder / f"{name}.{part}.npy") for part in ("inputs", "labels"))
            count = len(inputs) // request["input"][0]
            batches = list(zip(np.split(inputs, count), np.split(labels, count), strict=True))
            workload = Workload(request["layers"], request["optimizer"], request["rate"], batches)
            steps = {name: peer.make_step(workload, sys.argv[2] == "compiled")}
        print(median_ms(steps[name], request["seconds"]), flush=True)


if __name__ == "__main__":
    main()
