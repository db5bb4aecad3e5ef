"""What this process may use of the machine."""

import contextlib
import functools
import os
import signal
from pathlib import Path

import psutil

# SLURM's warning is SIGUSR1, which Windows lacks.
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)


def usable_cores() -> int:
    """The cores that this process may run on, which under SLURM is its allocation."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def host_memory() -> int:
    """Bytes of physical memory, or fewer if SLURM or a container sets a cgroup v2 limit."""
    limits = [int(psutil.virtual_memory().total)]
    with contextlib.suppress(OSError):
        group = Path(
            "/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().split("::")[-1].strip()
        )
        files = (path for folder in (group, *group.parents) for path in folder.glob("memory.max"))
        limits += [int(text) for path in files if (text := path.read_text().strip()).isdecimal()]
    return min(limits)
