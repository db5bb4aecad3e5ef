"""Whole jobs, put together from the layers below. Internal; `ncgt_jax.api` is their face."""
