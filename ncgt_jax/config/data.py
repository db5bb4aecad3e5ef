"""The settings that say which graph to read, and how."""

import dataclasses
from typing import Any

from ncgt_jax.config.settings import Section, setting
from ncgt_jax.errors import NcgtError
from ncgt_jax.urls import without_password


@dataclasses.dataclass(frozen=True, repr=False)
class DataConfig(Section):
    source: str = setting("", "A data set's name, or the path of one in a published form.")
    transform: str = setting(
        "none", "Applied to the features.", choices=("none", "binary", "row_normalized")
    )
    nodes: str = setting("", "The node table. Without one, the nodes are the ids in the edges.")
    edges: str = setting("", "The edge table.")
    features: str = setting("", "Further features: a table by id, .npy, sparse .npz or JSON.")
    database: str = setting("", "Several tables: a folder, a workbook, or a SQLAlchemy URL.")
    entity: str = setting("", "The database's table whose rows are asked about.")
    examples: str = setting("", "With a database: a table of the entity's id, a time and a target.")
    time_column: str = setting("", "The time of each label or link; none if it does not matter.")
    schema: str = setting("", "A TOML file that says what the columns are, as check writes it.")
    encoding: str = setting("utf-8", "Of tables saved as text, such as cp1252 or utf-16.")
    decimal_mark: str = setting("", "Where the tables do not show it.", choices=("", ".", ","))
    date_order: str = setting(
        "", "Of dates such as 01/02/2024.", choices=("", "day_first", "month_first")
    )
    id_column: str = setting("", "The node table's column of ids.")
    label_column: str = setting("", "The node table's column of labels.")
    label_columns: tuple[str, ...] = setting((), "Columns of 0 and 1, one for each label of a set.")
    label_separator: str = setting("", "What joins several labels in the label column, such as ;.")
    split_column: str = setting("", "The node table's column of train, val and test.")
    text_columns: tuple[str, ...] = setting((), "Columns of free text.")
    text_model: str = setting("", "A Sentence-BERT model's name or folder; TF-IDF if empty.")
    categorical_columns: tuple[str, ...] = setting((), "Columns to read as categories.")
    include_columns: tuple[str, ...] = setting(
        (), "Columns to use though they look like ids or leaks."
    )
    exclude_columns: tuple[str, ...] = setting((), "Columns to leave out of the features.")
    edge_columns: tuple[str, ...] = setting((), "The edges' source, target and, if any, weight.")
    link_kind: str = setting(
        "",
        "What the edges are, to predict more of them; auto tells from the table.",
        choices=("", "auto", "undirected", "directed", "two_sided"),
    )
    target_entity: str = setting("", "For links in a database: the targets' table.")
    link_table: str = setting("", "The dated table whose rows join data.entity to that one.")
    link_where: str = setting("", "A SQL condition on those rows, such as quantity > 0.")
    target_nodes: str = setting("", "For two-sided links, the node table of the targets' side.")
    val_pairs: str = setting("", "Pairs to validate links on: source, target and perhaps linked.")
    test_pairs: str = setting("", "Pairs to test links on, in the same form.")
    drop: tuple[str, ...] = setting(
        (),
        "Faults in the input to drop rather than refuse.",
        choices=("unknown_edges", "duplicate_nodes", "bad_weights", "infinite_values"),
    )
    split_index: int = setting(0, "Which of a source's published splits to use.", least=0)
    split_seed: int = setting(0, "Seeds the split that is drawn when none is given.", least=0)
    val_fraction: float = setting(0.2, "The validation share of a drawn split.", least=0, most=1)
    test_fraction: float = setting(0.2, "The test share of a drawn split.", least=0, most=1)

    unlabelled: tuple[str, ...] = setting((), "Labels that mean no label, such as unknown.")
    classes: tuple[str, ...] = setting((), "Labels that are real, though they look like none.")
    node_kinds: int = setting(0, "Kinds of node at the edges' ends; 0 tells.", least=0, most=2)
    same_nodes: str = setting(
        "auto", "Whether a later graph's ids are training's nodes.", choices=("auto", "yes", "no")
    )
    nodes_from_edges: bool = setting(False, "Keep ids that only edges have, as unlabelled nodes.")

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults. They get stored, so without a password."""
        found = vars(self) | {"database": without_password(self.database)}
        return {name: each for name, each in found.items() if each != getattr(DataConfig, name)}

    def __repr__(self) -> str:
        return (
            f"DataConfig({', '.join(f'{name}={each!r}' for name, each in self.changed().items())})"
        )

    def check_together(self) -> None:
        try:
            "a".encode(self.encoding)
        except (LookupError, ValueError) as error:
            raise NcgtError(
                f"data.encoding cannot be {self.encoding!r}: give one of Python's names for a text "
                "encoding, such as utf-8, cp1252 or utf-16."
            ) from error
        if len(self.edge_columns) not in (0, 2, 3):
            raise NcgtError(
                "data.edge_columns takes the source, the target and optionally the weight, "
                f"not {self.edge_columns}."
            )
        if self.label_columns and (self.label_column or self.label_separator):
            raise NcgtError(
                "Labels are in data.label_columns, or else in data.label_column with its "
                "data.label_separator. Set only one of the two."
            )
        if self.val_fraction + self.test_fraction >= 1:
            raise NcgtError("data.val_fraction and data.test_fraction leave no nodes to train on.")
