"""Peak memory and time of `realweather restore`, measured in a process of its own. Linux only."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import torch

from benchmarks.setting import Figures
from realweather.cli import app


def restore_footprint(source: Path, weights: str, device: str) -> Figures:
    """`seconds` leaves out the imports."""
    arguments = ["restore", source, "-o", source.with_stem(f"{source.stem}-restored"), "--weights", weights]
    command = [sys.executable, "-m", __name__, *map(str, arguments), "--device", device]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(printed.splitlines()[-1])


def _report() -> None:
    start = time.perf_counter()
    try:
        app.main()
    finally:
        # getrusage would include the peak of the process that started this one.
        (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        figures = {"seconds": time.perf_counter() - start, "peak_gib": int(kibibytes) / 2**20}
        if torch.cuda.is_initialized():
            figures["peak_gpu_gib"] = (
                max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count()))) / 2**30
            )
        print(json.dumps(figures))


if __name__ == "__main__":
    _report()
