"""What this process may use of the machine."""

import os
import signal

import psutil

# SLURM's warning is SIGUSR1, which Windows lacks.
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)


def usable_cores() -> int:
    """The cores that this process may run on, which under SLURM is its allocation."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def host_memory() -> int:
    """Bytes of physical memory."""
    return int(psutil.virtual_memory().total)
