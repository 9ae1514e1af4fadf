#!/usr/bin/env python3
"""slow_cable.py MILLISECONDS GBIT_PER_SECOND

Makes the network devices `cable` and `far`, and carries packets between them late, until its input ends. It
stands in for netem, which not every kernel has.
"""

import contextlib
import fcntl
import os
import select
import struct
import sys
import time
from collections import deque

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


def open_end(name):
    end = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN | IFF_NO_PI))
    return end


def main():
    delay, seconds_per_byte = float(sys.argv[1]) / 1e3, 8e-9 / float(sys.argv[2])
    near, far = open_end("cable"), open_end("far")
    print("ready", flush=True)
    # By the end that they go to: packets with the time of their arrival.
    under_way = {near: deque(), far: deque()}
    busy_until = dict.fromkeys(under_way, 0.0)
    while True:
        waits = [max(packets[0][0] - time.monotonic(), 0) for packets in under_way.values() if packets]
        for source in select.select([near, far, 0], [], [], min(waits, default=None))[0]:
            if source == 0:
                return
            target, packet = near + far - source, os.read(source, 65536)
            busy_until[target] = max(busy_until[target], time.monotonic()) + len(packet) * seconds_per_byte
            under_way[target].append((busy_until[target] + delay, packet))
        for target, packets in under_way.items():
            while packets and packets[0][0] <= time.monotonic():
                with contextlib.suppress(OSError):  # An end that is not up yet loses its packets.
                    os.write(target, packets.popleft()[1])


if __name__ == "__main__":
    main()
