"""Prints CUDA's pinned copy rates for 32 MiB, up and down, in MB/s, by the GPU's own clock."""

import statistics

import cupy

SIZE = 32 << 20
host, device = cupy.cuda.alloc_pinned_memory(SIZE), cupy.cuda.alloc(SIZE)
memoryview(host).cast("B")[:SIZE] = bytes(range(256)) * (SIZE // 256)
for copy in (device.copy_from_host_async, device.copy_to_host_async):
    events = [cupy.cuda.Event() for _ in range(102)]
    for event in events:
        copy(host.ptr, SIZE)
        event.record()
    events[-1].synchronize()
    milliseconds = [cupy.cuda.get_elapsed_time(a, b) for a, b in zip(events, events[1:])]
    print(SIZE / 1e3 / statistics.median(milliseconds))
