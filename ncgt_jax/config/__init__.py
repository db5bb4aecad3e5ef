"""Settings, as frozen dataclasses that are checked on construction."""
# ruff: noqa: F401

from ncgt_jax.config.data import DataConfig
from ncgt_jax.config.files import load_config
from ncgt_jax.config.schema import (
    Config,
    ConsistencyConfig,
    ContextConfig,
    ForecastConfig,
    ModelConfig,
    PretrainConfig,
    RuntimeConfig,
    TaskConfig,
    TrainConfig,
    TreesConfig,
)
