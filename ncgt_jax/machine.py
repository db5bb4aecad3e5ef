"""What this process may use of the machine."""

import functools
import math
import os
import signal
import time
from pathlib import Path

import psutil

# SLURM's warning is SIGUSR1, which Windows lacks.
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on: SLURM's allocation, or a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])


def seconds_running() -> float:
    return time.time() - psutil.Process().create_time()


@functools.cache
def host_memory() -> int:
    """Bytes of physical memory, or fewer if SLURM or a container sets a limit."""
    limits = [int(psutil.virtual_memory().total)]
    for folder in _group_folders("memory"):
        limits += _numbers(folder, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def addressable_memory() -> int:
    """As `host_memory`, or what `ulimit -v` leaves once libraries have reserved their share."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return host_memory()
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0]
    return min(max(limit - (5 << 28), limit // 4), host_memory()) if limit > 0 else host_memory()


@functools.cache
def _cpu_quotas() -> tuple[int, ...]:
    """In cores, rounded up. A group with no quota has only a period."""
    names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    found = (_numbers(folder, *names) for folder in _group_folders("cpu"))
    return tuple(math.ceil(pair[0] / pair[1]) for pair in found if len(pair) == 2)


def _group_folders(controller: str) -> list[Path]:
    """This process's cgroups, of version 1 or 2, and those above them, whose limits also hold."""
    folders = []
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            # Version 2 names no controller. A container may see only the top folder, as its own.
            top, group = _GROUPS / (controllers and controller), Path(path.lstrip("/"))
            folders += [top / part for part in (group, *group.parents)]
    return folders


def _numbers(folder: Path, *names: str) -> list[int]:
    """From those files that exist. `max` and -1, which mean no limit, are left out."""
    words = (word for name in names for word in _text(folder / name).split())
    return [int(word) for word in words if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
