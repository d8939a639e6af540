"""Prints CUDA's own copy rates as JSON, in MB/s, by the GPU's own clock."""

import json
import statistics

import cupy

SIZE, LARGE = 32 << 20, 1 << 30


def rates(size, count, *copies):
    """The median rate of each copy, while all of them repeat, each on a stream of its own."""
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in copies]
    events = [[cupy.cuda.Event() for _ in range(count + 1)] for _ in copies]
    for step in range(count + 1):
        for copy, stream, own in zip(copies, streams, events):
            copy(stream)
            own[step].record(stream)
    cupy.cuda.Device().synchronize()
    milliseconds = [[cupy.cuda.get_elapsed_time(a, b) for a, b in zip(own, own[1:])] for own in events]
    return [size / 1e3 / statistics.median(own) for own in milliseconds]


source, target = cupy.cuda.alloc_pinned_memory(SIZE), cupy.cuda.alloc_pinned_memory(SIZE)
first, second = cupy.cuda.alloc(LARGE), cupy.cuda.alloc(LARGE)
memoryview(source).cast("B")[:SIZE] = bytes(range(256)) * (SIZE // 256)
up = lambda stream: first.copy_from_host_async(source.ptr, SIZE, stream)
down = lambda stream: second.copy_to_host_async(target.ptr, SIZE, stream)
within = lambda stream: second.copy_from_device_async(first, LARGE, stream)
found = rates(SIZE, 101, up) + rates(SIZE, 101, down) + rates(SIZE, 41, up, down) + rates(LARGE, 21, within)
print(json.dumps(dict(zip(["up", "down", "both_ways_up", "both_ways_down", "within_device"], found))))
