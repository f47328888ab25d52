import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import torch, realweather.cli.app
realweather.inference.memory.keep_freed_memory()
pixels = torch.empty(2**23)
print(open("/proc/self/smaps").read())
"""


@pytest.mark.skipif(not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="The kernel has no huge pages.")
def test_no_import_makes_a_tensor_before_huge_pages_are_asked_for():
    environment = {name: value for name, value in os.environ.items() if name != "THP_MEM_ALLOC_ENABLE"}
    maps = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    heaps = [part.split("VmFlags:")[1].splitlines()[0].split() for part in maps.split("[heap]")[1:]]
    assert any("hg" in flags for flags in heaps)  # The kernel's mark for MADV_HUGEPAGE.
