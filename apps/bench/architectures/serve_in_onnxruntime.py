"""The twin of apps/examples/serve.cc. Its memory is counted from when Python and the libraries are loaded."""

import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime


def kilobytes(figure: str) -> int:
    return int(re.findall(rf"{figure}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    callers, requests, largest = map(int, sys.argv[2:])
    before = kilobytes("VmRSS")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    source = session.get_inputs()[0]
    dtype = np.float32 if source.type == "tensor(float)" else np.int32
    shapes = [[dim if isinstance(dim, int) else size + 1 for dim in source.shape] for size in range(largest)]
    examples = [np.resize(np.arange(7, dtype=dtype), shape) for shape in shapes]

    def call(request: int) -> float:
        start = time.perf_counter()
        session.run(None, {source.name: examples[request * 7919 % largest]})
        return time.perf_counter() - start

    for name in ("first", "again"):
        numbers, start = iter(range(requests)), time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            shares = [pool.submit(lambda left: list(map(call, left)), numbers) for _ in range(callers)]
        seconds = time.perf_counter() - start
        latencies = sorted(1000 * latency for share in shares for latency in share.result())
        print(f"{name}: {requests / seconds} requests a second, p99 {latencies[requests * 99 // 100]} ms")
    for figure in ("VmHWM", "VmRSS"):
        print(f"{figure}: {kilobytes(figure) - before} kB")


if __name__ == "__main__":
    main()
