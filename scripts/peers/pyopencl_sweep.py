#!/usr/bin/env python3
"""Checks and times the variants of a tiled matrix product, as a plain PyOpenCL loop does.

usage: pyopencl_sweep.py gemm.cl SIZE TILES ROWS

It prints the median microseconds of each variant that is right, as JSON.
"""

import itertools
import json
import sys
from pathlib import Path
from statistics import median

import numpy
import pyopencl as cl

TIMED_RUNS = 9

source, size = Path(sys.argv[1]).read_text(), int(sys.argv[2])
tiles, rows_each = ([int(word) for word in argument.split(",")] for argument in sys.argv[3:5])
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
a, b = numpy.random.default_rng(0).random((2, size, size), dtype=numpy.float32)
inputs = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix) for matrix in (a, b)]
output = cl.Buffer(context, cl.mem_flags.READ_WRITE, a.nbytes)
arguments = [*[numpy.int32(size)] * 3, *inputs, output]


def build(name, tile, rows):
    return cl.Kernel(cl.Program(context, source).build(f"-D TILE={tile} -D ROWS={rows}"), name)


def product(kernel, work, group):
    result = numpy.zeros_like(a)
    cl.enqueue_copy(queue, output, result)
    kernel(queue, work, group, *arguments)
    cl.enqueue_copy(queue, result, output)
    return result


def microseconds(event):
    event.wait()
    return (event.profile.end - event.profile.start) / 1e3


expected = product(build("naive", tiles[0], rows_each[0]), (size, size), None)
times = {}
for tile, rows in itertools.product(tiles, rows_each):
    launch = (size, size // rows), (tile, tile // rows)
    try:
        kernel = build("tiled", tile, rows)
        is_right = numpy.allclose(product(kernel, *launch), expected, rtol=1e-4)
    except cl.Error:
        continue
    if is_right:
        times[f"{tile},{rows}"] = median(microseconds(kernel(queue, *launch, *arguments)) for _ in range(TIMED_RUNS))
print(json.dumps(times))
