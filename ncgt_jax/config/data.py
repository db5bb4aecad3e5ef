"""The settings that say which graph to read, and how."""

import dataclasses

from ncgt_jax.config.settings import Section, setting


@dataclasses.dataclass(frozen=True)
class DataConfig(Section):
    source: str = setting("", "A data set's name, or the path of one in a published form.")
    transform: str = setting(
        "none", "Applied to the features.", choices=("none", "binary", "row_normalized")
    )
    nodes: str = setting("", "The node table.")
    edges: str = setting("", "The edge table.")
    features: str = setting("", "Features beside the node table: .npy, sparse .npz or JSON.")
    id_column: str = setting("", "The node table's column of ids.")
    label_column: str = setting("", "The node table's column of labels.")
    split_column: str = setting("", "The node table's column of train, val and test.")
    text_columns: tuple[str, ...] = setting((), "Columns of free text.")
