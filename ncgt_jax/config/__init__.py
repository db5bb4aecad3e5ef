from ncgt_jax.config.data import DataConfig
