"""Running an encoder that is written for one context on a batch of them."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from ncgt_jax.architectures.hardware import on_cpu
from ncgt_jax.architectures.layers.ops import take_rows

_TOKENS_A_BLOCK = 1024
_SAME_WEIGHTS: dict[str, Any] = {"split_rngs": {"params": False}}


@functools.cache
def vmapped(encoder: type[nn.Module]) -> Callable[..., nn.Module]:
    return nn.vmap(encoder, variable_axes={"params": None}, **_SAME_WEIGHTS)


def encode_batch(encoder: nn.Module, contexts: Any) -> Any:
    """`contexts` has a `mask` and a `key`. The vmapped encoder gives an embedding and attention.

    Without a backward pass, XLA is twice as fast on blocks that fit in a CPU's cache.
    """
    batch, slots = contexts.mask.shape
    blocks = -(-batch * slots // _TOKENS_A_BLOCK)
    if blocks == 1 or contexts.key is not None or not on_cpu() or encoder.is_initializing():
        return encoder(contexts)

    def encode_block(module: nn.Module, _: None, block: Any) -> tuple[None, Any]:
        return None, module(block)

    in_turn = nn.scan(
        encode_block, variable_broadcast="params", check_constancy_invariants=False, **_SAME_WEIGHTS
    )
    size = -(-batch // blocks)
    # The last block is filled up with copies of the last context.
    places = np.arange(blocks * size).reshape(blocks, size).clip(max=batch - 1)
    in_blocks = jax.tree.map(lambda field: take_rows(field, places), contexts)
    _, outputs = in_turn(encoder, None, in_blocks)
    return jax.tree.map(lambda field: field.reshape(blocks * size, -1)[:batch], outputs)
