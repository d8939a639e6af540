"""Prints cuBLAS's settled rates and powers on random data as JSON, and that of a copy on the card.

usage: cublas.py SECONDS-FOR-EACH
"""

import ctypes
import json
import statistics
import sys
import time

import torch

ROWS, SECONDS = 8192, float(sys.argv[1])
nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
nvml.nvmlInit_v2()
nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))


def settled(amount, work):
    """The medians of the second half of the time: the rate by the GPU's own clock, and the watts."""
    work()
    torch.cuda.synchronize()
    rates, watts, end = [], [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        before.record()
        for _ in range(8):
            work()
        after.record()
        after.synchronize()
        milliwatts = ctypes.c_uint()
        nvml.nvmlDeviceGetPowerUsage(card, ctypes.byref(milliwatts))
        rates.append(8e3 * amount / before.elapsed_time(after))
        watts.append(milliwatts.value / 1e3)
    return {"per_s": statistics.median(rates[len(rates) // 2 :]), "watts": statistics.median(watts[len(watts) // 2 :])}


found = {}
for kind, dtype in [("fp32", torch.float32), ("fp64", torch.float64), ("tf32", torch.float32), ("bf16", torch.bfloat16)]:
    torch.backends.cuda.matmul.allow_tf32 = kind == "tf32"
    a, b, c = (torch.randn(ROWS, ROWS, device="cuda", dtype=dtype) for _ in range(3))
    found[kind] = settled(2 * ROWS**3, lambda: torch.matmul(a, b.T, out=c))
source = torch.randn(1 << 30, device="cuda")
target = torch.empty_like(source)
found["memory"] = settled(2 * source.nbytes, lambda: target.copy_(source))
print(json.dumps(found))
