"""How much memory a job may count on, and how it is allocated."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch

GIB = 2**30


def free_memory(device: torch.device) -> int:
    """Bytes that this process can still take on the device."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":
        return min(
            psutil.virtual_memory().available, torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
        )
    return min([psutil.virtual_memory().available, *cgroup_room()])


def cgroup_room(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> list[int]:
    """The bytes left under each limit that a container or a job scheduler has set; psutil sees only the host."""
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers == "":
            root, names = mount, ("memory.max", "memory.current", "inactive_file")
        elif "memory" in controllers.split(","):
            root, names = mount / "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
        else:
            continue
        # Every ancestor's limit binds too, and a container sees its own group as the root.
        own = Path(group.lstrip("/"))
        room += [_room(root / folder, *names) for folder in (own, *own.parents)]
    return [amount for amount in room if amount is not None]


def _room(group: Path, limit: str, usage: str, reclaimable: str) -> int | None:
    try:
        left = int((group / limit).read_text()) - int((group / usage).read_text())
        statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    except (OSError, ValueError):  # No such group, or a limit of "max".
        return None
    return max(0, left + int(statistics.get(reclaimable, 0)))


def keep_freed_memory() -> None:
    """Reuse large blocks, in huge pages. For a program to call, not a library: it holds for the whole process.

    By default each large tensor is mapped afresh, and page faults take two fifths of a light network's time.
    """
    if Path("/sys/kernel/mm/transparent_hugepage").exists():  # Elsewhere torch would warn.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # torch reads it as it makes its first tensor.
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(m_mmap_max, 0)
        mallopt(m_trim_threshold, 2**31 - 1)
