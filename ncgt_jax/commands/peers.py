"""Joining and leaving a job of several processes. The scripts in launch/ set the variables."""

import os
import re
import sys
from typing import NamedTuple

from ncgt_jax.errors import NcgtError

_VARIABLES = "NCGT_COORDINATOR", "NCGT_NUM_PROCESSES", "NCGT_PROCESS_ID"
_SECONDS_OF_SILENCE = "100"  # After which a peer counts as dead, though it may only be suspended.
_SECONDS_TO_JOIN = 600  # Each reads the graph first.
_SECONDS_TO_LEAVE = 15
# How Gloo, NCCL and JAX's coordinator word a connection that was made and then broke.
_LOSS = re.compile(
    r"(closed|reset) by (remote )?peer|broken pipe|socket (unexpectedly )?closed"
    r"|remote process exited|heartbeat|task died|UNAVAILABLE.*coordination",
    re.IGNORECASE | re.DOTALL,
)


class Membership(NamedTuple):
    coordinator: str
    processes: int
    number: int
    seconds_of_silence: int


def membership() -> Membership | None:
    """None for a process that works alone."""
    coordinator, count, number = values = [os.environ.get(name, "") for name in _VARIABLES]
    if not any(values):
        return None
    are_numbers = count.isdecimal() and number.isdecimal() and int(number) < int(count)
    if not are_numbers or not re.fullmatch(r".+:\d+", coordinator):
        given = ", ".join(map("{}={!r}".format, _VARIABLES, values))
        raise NcgtError(
            f"Several processes need HOST:PORT, their count, and a number below it, not {given}."
        )
    silence = os.environ.get("NCGT_PEER_TIMEOUT") or _SECONDS_OF_SILENCE
    if not re.fullmatch(r"[1-9]\d{0,5}", silence):
        raise NcgtError(f"NCGT_PEER_TIMEOUT must be from 1 to 999999 seconds, not {silence!r}.")
    return Membership(coordinator, int(count), int(number), int(silence))


def join(member: Membership) -> None:
    import jax

    # On JAX 0.12 the processes deadlock if one loads a program that another compiles.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    jax.distributed.initialize(
        member.coordinator,
        member.processes,
        member.number,
        # Detection may contact cloud services, and under SLURM gives a task only one GPU.
        cluster_detection_method="deactivate",
        # It has no authentication, and by default listens on every interface.
        coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", member.coordinator),
        initialization_timeout=_SECONDS_TO_JOIN,
        heartbeat_timeout_seconds=member.seconds_of_silence,
        shutdown_timeout_seconds=_SECONDS_TO_LEAVE,
    )


def _is_joined() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def diagnosis(error: Exception) -> str | None:
    """What a failed collective or barrier means: a peer is gone, or else cannot be reached."""
    if _is_joined() and _LOSS.search(str(error)):
        return "another process of this job has stopped. Run the same command to resume."
    if _is_joined() and re.search(r"Gloo|NCCL|UNAVAILABLE|[Cc]oordination", str(error)):
        return "the processes of this job could not communicate."
    return None


def leave() -> None:
    """Waits for the others, which JAX would abort if the coordinator went first."""
    if _is_joined():
        sys.modules["jax"].distributed.shutdown()
