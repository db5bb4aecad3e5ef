"""Forward push (Andersen, Chung and Lang 2006), at a cost that the graph's size hardly moves.

A source reaches a few thousand nodes. Their residuals are kept in a hash table, which stays in the
processor's cache where an array over all nodes would not.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int32, UInt32

from ncgt_jax.selector.kernels import inlined, kernel
from ncgt_jax.selector.ranking import admit

_VISITED = np.float32(1e-35)  # Stands in for a residual of 0, which would mean "never reached".
_FINEST_EPSILON = 1e-30
_HUB_RESOLUTION = 0.01  # A hub's neighbours score about 1/degree, so its ε must be well below.
_FIBONACCI = 2654435761  # 2³² over the golden ratio: it spreads runs of node numbers evenly.


class Edges(NamedTuple):
    """Lists of edges for push, which holds residuals divided by link counts: its threshold is then
    one number.
    """

    starts: UInt32[np.ndarray, " nodes"]  # Of each node's edges.
    stops: UInt32[np.ndarray, " nodes"]
    indices: UInt32[np.ndarray, " edges"]
    weights: Float32[np.ndarray, " edges"]
    # What turns the far end's residual into a score. Here it is read in sequence, where a table
    # of nodes would miss the cache.
    gains: Float32[np.ndarray, " edges"]


def push(
    walk: Edges,
    shortcuts: Edges,
    alpha: float,
    epsilon: float,
    reach: int,
    sources: UInt32[np.ndarray, " rows"],
    factors: Float32[np.ndarray, " rows"],
    top_nodes: Int32[np.ndarray, "rows count"],
    top_scores: Float32[np.ndarray, "rows count"],
    own_scores: Float32[np.ndarray, " rows"],
) -> None:
    """Fills the last three. A source that outgrows the table starts again in a larger one."""
    nodes, left = len(walk.starts), np.ones(len(sources), np.bool_)
    job = alpha, epsilon, reach, sources, factors, left, top_nodes, top_scores, own_scores
    bits = int(1 / max(epsilon, 1 / nodes)).bit_length()
    while left.any():
        if nodes <= 2 ** (bits + 1):  # Then each node may as well have a slot of its own.
            bits = nodes.bit_length()
            table = nodes, np.iinfo(np.int64).max, 2 ** (32 - bits), 32 - bits
        else:
            table = 2**bits, 2**bits // 2, _FIBONACCI, 32 - bits
        _push(*walk, tuple(shortcuts), *table, *job)
        bits += 2


@inlined
def _slot_for(
    node: np.uint32,
    owners: UInt32[np.ndarray, " slots"],
    residual: Float32[np.ndarray, " slots"],
    multiplier: int,
    shift: int,
) -> np.uint64:
    """The node's slot, or a free one, which becomes the node's once it holds a residual."""
    slot = np.uint64(np.uint32(node * multiplier)) >> np.uint64(shift)
    # One branch for "another's, and in use": either half alone is unpredictable.
    while min(owners[slot] ^ node, np.float32(residual[slot]).view(np.uint32)):
        slot = (slot + np.uint64(1)) & np.uint64(len(owners) - 1)
    owners[slot] = node
    return slot


@kernel
def _push(
    firsts: UInt32[np.ndarray, " nodes"],
    lasts: UInt32[np.ndarray, " nodes"],
    indices: UInt32[np.ndarray, " edges"],
    weights: Float32[np.ndarray, " edges"],
    gains: Float32[np.ndarray, " edges"],
    shortcuts: tuple[np.ndarray, ...],
    slots: int,
    room: int,
    multiplier: int,
    shift: int,
    alpha: float,
    epsilon: float,
    reach: int,
    sources: UInt32[np.ndarray, " rows"],
    factors: Float32[np.ndarray, " rows"],
    left: Bool[np.ndarray, " rows"],
    top_nodes: Int32[np.ndarray, "rows count"],
    top_scores: Float32[np.ndarray, "rows count"],
    own_scores: Float32[np.ndarray, " rows"],
) -> None:
    """Pushes in rounds from each source that is left, and strikes off those that had room."""
    owners = np.zeros(slots, np.uint32)
    residual, settled = np.zeros(slots, np.float32), np.zeros(slots, np.float32)
    size = slots + 1  # These lists hold slots, not nodes.
    reached, reached_gains = np.empty(size, np.uint32), np.empty(size, np.float32)
    active, upcoming = np.empty(size, np.uint32), np.empty(size, np.uint32)
    pushed = np.empty(size, np.uint32)
    starts, stops = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for row in range(len(sources)):
        if not left[row]:
            continue
        source = sources[row]
        links = max(1.0, float(lasts[source] - firsts[source]))
        threshold = np.float32(min(epsilon, _HUB_RESOLUTION / links))
        own = reached[0] = active[0] = _slot_for(source, owners, residual, multiplier, shift)
        residual[own] = 1 / links
        num_reached, num_active, num_pushed = np.uint64(1), np.uint64(1), np.uint64(0)
        fits = True
        while fits and (num_active or (num_reached <= reach and threshold > _FINEST_EPSILON)):
            if not num_active:  # Too few were reached, as behind a hub: look closer.
                threshold *= np.float32(0.25)
                for place in range(num_reached):
                    active[num_active] = reached[place]
                    num_active += np.uint64(residual[reached[place]] >= threshold)
            # On a large graph these reads miss the cache. In a loop of their own they overlap.
            for place in range(num_active):
                node = owners[active[place]]
                starts[place], stops[place] = firsts[node], lasts[node]
            num_upcoming = np.uint64(0)
            for place in range(num_active):
                start, stop = starts[place], stops[place]
                fits = num_reached + (stop - start) <= room
                if not fits:
                    break
                giver = pushed[num_pushed] = active[place]
                num_pushed += np.uint64(settled[giver] == 0)
                share = np.float32((1 - alpha) * residual[giver] * (stop - start))
                settled[giver] += residual[giver]
                residual[giver] = _VISITED
                for edge in range(start, stop):
                    slot = _slot_for(indices[edge], owners, residual, multiplier, shift)
                    before = residual[slot]
                    after = before + (share * weights[edge] + _VISITED)
                    residual[slot] = after
                    # Appending without a branch: these outcomes are unpredictable.
                    reached[num_reached] = upcoming[num_upcoming] = slot
                    reached_gains[num_reached] = gains[edge]
                    num_reached += np.uint64(before == 0)
                    num_upcoming += np.uint64((before < threshold) & (after >= threshold))
            active, upcoming, num_active = upcoming, active, num_upcoming

        # A share α of what is left on a node is certain to settle there, so both count.
        for place in range(num_pushed):
            residual[pushed[place]] += settled[pushed[place]]
            settled[pushed[place]] = 0
        if fits and len(shortcuts[2]):
            table = owners, residual, room, multiplier, shift
            num_reached, fits = _pass_on(*shortcuts, *table, reached, reached_gains, num_reached)
        nodes, scores = top_nodes[row], top_scores[row]
        own_scores[row], left[row] = alpha * links * residual[own], not fits
        residual[own] = 0
        for place in range(np.uint64(1), num_reached):
            slot = reached[place]
            score = factors[row] * residual[slot] * reached_gains[place]
            if fits and score >= scores[0]:
                admit(nodes, scores, np.int32(owners[slot]), score)
            residual[slot] = 0


@kernel
def _pass_on(
    firsts: UInt32[np.ndarray, " nodes"],
    lasts: UInt32[np.ndarray, " nodes"],
    indices: UInt32[np.ndarray, " edges"],
    weights: Float32[np.ndarray, " edges"],
    gains: Float32[np.ndarray, " edges"],
    owners: UInt32[np.ndarray, " slots"],
    residual: Float32[np.ndarray, " slots"],
    room: int,
    multiplier: int,
    shift: int,
    reached: UInt32[np.ndarray, " slots_and_one"],
    reached_gains: Float32[np.ndarray, " slots_and_one"],
    count: np.uint64,
) -> tuple[np.uint64, bool]:
    """Sends the mass on hubs along their shortcuts. Returns how many nodes are now reached, and
    whether there was room for all.
    """
    held = []
    for slot in reached[:count]:  # Set aside first, since what one hub sends another is final.
        start, stop = firsts[owners[slot]], lasts[owners[slot]]
        if start < stop:
            held.append((start, stop, residual[slot]))
            residual[slot] = _VISITED
    for start, stop, mass in held:
        if count + (stop - start) > room:
            return count, False
        for edge in range(start, stop):
            slot = reached[count] = _slot_for(indices[edge], owners, residual, multiplier, shift)
            reached_gains[count] = gains[edge]
            count += np.uint64(residual[slot] == 0)
            residual[slot] += mass * weights[edge] + _VISITED
    return count, True
