"""Settings, as frozen dataclasses that are checked on construction."""

from ncgt_jax.config.data import DataConfig
from ncgt_jax.config.files import load_config
from ncgt_jax.config.schema import (
    Config,
    ConsistencyConfig,
    ContextConfig,
    ModelConfig,
    PretrainConfig,
    RuntimeConfig,
    TaskConfig,
    TrainConfig,
)

__all__ = [
    "Config",
    "ConsistencyConfig",
    "ContextConfig",
    "DataConfig",
    "ModelConfig",
    "PretrainConfig",
    "RuntimeConfig",
    "TaskConfig",
    "TrainConfig",
    "load_config",
]
