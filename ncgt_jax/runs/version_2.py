"""Translates run folders of format 2, and sweeps begun beside them. Nothing else knows them."""

import ast
import re
from typing import Any

import numpy as np

from ncgt_jax.config.schema import SETTINGS
from ncgt_jax.graph.encoding import MATRIX
from ncgt_jax.schema.record import COMMA, GROUPED

# Those that have changed since. An identity leaves out a setting that has its default.
DEFAULTS = {"task.kind": "classification", "train.select_by": "accuracy", "task.all_labels": False}
# Those that the shipped configs have changed since, when they began to blend.
_RETUNED = "learner", "budget", "max_steps", "alternatives"
_GONE = "task.calibrate", "columns_fingerprint"
_EDGES = re.compile(
    r"Edges go from column (.+?) to (.+?)( \(no header.*\))?, (?:weighted by (.+?)|unweighted)\."
    r"(?: Ignored .*)?"
)
_MARKS = {"a decimal comma": COMMA, "marks between thousands": GROUPED}


def manifest(stored: dict[str, Any]) -> dict[str, Any]:
    config = {section: dict(settings) for section, settings in stored["config"].items()}
    for name, default in DEFAULTS.items():
        section, setting = name.split(".")
        config.setdefault(section, {}).setdefault(setting, default)
    task = config["task"]
    fits = task.pop("calibrate", False) or task.get("min_precision") or task.get("min_recall")
    is_raw = task["kind"] == "classification" and not fits
    identity = stored["identity"] | {"method": 2}
    names = (f"train.{name}" for name in _RETUNED)
    retuned = {name: identity.get(name, SETTINGS[name].default) for name in names}
    translated = {"config": config, "identity": identity, "retuned": retuned}
    return stored | translated | {"is_calibrated": not is_raw}


def comparable(settings: dict[str, Any]) -> dict[str, Any]:
    """Of an identity of then or now. A config that was silent on a setting may still be."""
    return {
        name: value
        for name, value in settings.items()
        if name not in _GONE
        and (name not in DEFAULTS or value not in (DEFAULTS[name], SETTINGS[name].default))
    }


def fitted(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A node's own loop weighed 1, whatever the unit of the edges."""
    return stored | {"loop_weight": np.array(1.0)}


def arrays(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {re.sub("^pairs_", "task_", name): each for name, each in stored.items()}


def description(stored: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """Of graph.json, given the run's data settings. The schema was not kept apart."""
    old, pairs = stored["encoding"], stored["pairs"]
    kept = "encoding", "drop", "nodes_from_edges"
    read = {name: old.get(name.replace("encoding", "text_encoding")) for name in kept}
    drawn = zip(
        ("split_seed", "val_fraction", "test_fraction"), old.get("drawn_split", ()), strict=False
    )
    encoding = {
        name: old[name]
        for name in ("transform", "matrix_columns", "sorted_by_id", "id_type", "label_type")
        if name in old
    }
    encoding["sources"] = _sources(old, stored["num_features"])
    encoding["is_split_drawn"] = bool(old.get("drawn_split"))
    read |= {name: int(each) if name == "split_seed" else each for name, each in drawn}
    encoding["settings"] = settings | {name: each for name, each in read.items() if each}
    held_out = dict.fromkeys(("sides", "val", "test"))
    return stored | {
        "encoding": encoding,
        "schema": {"nodes": _nodes(stored), "edges": _edges(stored)},
        "task": "links" if pairs else "auto",
        "of_task": pairs | held_out if pairs else {},
    }


def _sources(old: dict[str, Any], num_features: int) -> list[dict[str, Any]]:
    if old.get("structural"):
        return [{"name": "degrees", "type": "degrees", "width": num_features}]
    width = old.get("matrix_width", 0)
    sources = [{"name": MATRIX, "type": "matrix", "width": width}] * bool(width)
    for column in old.get("columns", ()):
        fields = {name: each for name, each in column.items() if name not in ("dates", "order")}
        sources.append(
            {"type": _type(column), "width": len(column.get("categories", [0]))} | fields
        )
    if text := old.get("text"):
        width = num_features - sum(source["width"] for source in sources)
        sources.append(
            {"name": ", ".join(text["columns"]), "type": "text", "width": width, "text": text}
        )
    return sources


def _type(column: dict[str, Any]) -> str:
    plain = "category" if "categories" in column else "vector" if "width" in column else "number"
    return column.get("dates", plain)


def _nodes(stored: dict[str, Any]) -> dict[str, Any]:
    old, targets, notes = stored["encoding"], stored["targets"], "\n".join(stored["notes"])
    # Only the notes told how numbers were written.
    marks = next((each for told, each in _MARKS.items() if f"as numbers with {told}" in notes), "")
    columns: dict[str, dict[str, Any]] = {old.get("id_column", ""): {"role": "key"}}
    for column in old.get("columns", ()):
        spelling = {"order": column.get("order", "").replace(" ", "_"), "marks": marks}
        exact = {"exact": old.get("are_categories_exact", False)}
        columns[column["name"]] = {"role": "feature", "type": _type(column)} | spelling | exact
    for name in old.get("text", {}).get("columns", ()):
        columns[name] = {"role": "feature", "type": "text"}
    target = {"role": "target", "type": "category", "unlabelled": old.get("unlabelled", [])}
    if targets and targets["kind"] == "numbers":
        target |= {"type": "number", "marks": marks}
    elif targets and old.get("label_separator"):
        target |= {"type": "categories", "separator": old["label_separator"]}
    elif targets:
        columns |= dict.fromkeys(targets["names"], target | {"type": "flag"})
    columns |= {old.get("label_column", ""): target, old.get("split_column", ""): {"role": "split"}}
    for name in old.get("mask_columns", ()):
        part = next((each for each in ("train", "test") if each in name.lower()), "val")
        columns[name] = {"role": "split", "part": part}
    columns.pop("", None)
    return {"has_header": old.get("id_column") != "1", "columns": columns}


def _edges(stored: dict[str, Any]) -> dict[str, Any]:
    kind = stored["pairs"]["kind"] if stored["pairs"] else "one_sided"
    if not (told := next(filter(None, map(_EDGES.fullmatch, stored["notes"])), None)):
        return {"kind": kind}
    roles = zip(told.group(1, 2, 4), ("source", "destination", "weight"), strict=True)
    columns = {ast.literal_eval(name): {"role": role} for name, role in roles if name}
    return {"kind": kind, "has_header": not told[3], "columns": columns}
