"""Times one network in one peer: `time_peer.py MODULE NETWORK FOLDER [MAKER]`.

Each line of input is a number of seconds, and is answered by the median step in milliseconds.
"""

import importlib
import os
import statistics
import sys
import time
from pathlib import Path

from networks import NETWORKS

FEWEST_STEPS = 5


def main() -> None:
    # On AMD's processors TensorFlow leaves oneDNN off, although it is faster there too.
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="1", TF_CPP_MIN_LOG_LEVEL="3")
    module, name, folder, *maker = sys.argv[1:]
    make_step = getattr(importlib.import_module(module), maker[0] if maker else "make_step")
    step = make_step(NETWORKS[name], name.endswith("_train"), Path(folder))
    step()
    for line in sys.stdin:
        step()
        marks = [time.perf_counter()]
        while len(marks) <= FEWEST_STEPS or marks[-1] - marks[0] < float(line):
            step()
            marks.append(time.perf_counter())
        print(1000 * statistics.median(map(float.__sub__, marks[1:], marks)), flush=True)


if __name__ == "__main__":
    main()
