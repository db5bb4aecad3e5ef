"""A row that is handed over later and alone is read exactly as it was among all rows."""

import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from small_tables import dense, saved

from ncgt_jax import from_frames
from ncgt_jax.graph.changed import read_added
from ncgt_jax.graph.memory import config_for

ROWS = 30
_GERMAN = str.maketrans(",.", ".,")


class Made(NamedTuple):
    type: str
    text: list[str]
    typed: list


def pick(random, choices):
    return choices[random.integers(len(choices))]


def amounts(random, has_commas):
    """Many, such as 5.706, do not show their marks when alone."""
    values = random.choice([5706, 85_000, 1.234, 950, 0.5, 1_200_300.25, -7.5], ROWS)
    values[0], form = 1_200_300.25, pick(random, ["{:,.10g}", "{:.10g}"])
    text = [form.format(value) for value in values]
    return Made(
        "number", [each.translate(_GERMAN) for each in text] if has_commas else text, values
    )


def counts(random, _):
    values = random.integers(0, 9, ROWS)
    return Made("number", list(map(str, values)), values)


def flags(random, _):
    values, form = np.arange(ROWS) % 3 == 0, pick(random, [str, str.upper, str.lower])
    return Made("number", [form(str(each)) for each in values], values)


def dates(random, _):
    form = pick(
        random,
        ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y-%m-%d", "%d %b %Y", "%m/%d/%Y %I:%M %p"],
    )
    days = [24, *random.integers(0, 75, ROWS - 1)]
    values = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    values += pd.to_timedelta(random.integers(0, 1440, ROWS) * ("%M" in form), "min")
    return Made("date", values.strftime(form), values)


def zoned(random, _):
    values = pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(random.choice(9999, ROWS), "h")
    values = values.tz_convert(pick(random, ["Asia/Tokyo", "America/New_York"]))
    form = pick(random, ["%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M %Z", "%a %b %d %H:%M:%S %z %Y"])
    return Made("date", values.strftime(form), values)


def durations(random, _):
    minutes = random.integers(0, 3000, ROWS).tolist()
    values = [datetime.timedelta(minutes=each) for each in minutes]
    clock = [f"{each // 60}:{each % 60:02}:00" for each in minutes]
    forms = [list(map(str, values)), [str(pd.Timedelta(each)) for each in values], clock]
    return Made("duration", pick(random, forms), values)


def words(random, _):
    values = random.choice(["red", "Dark Blue", "NA", "1.5", "7", "a, b", "2024-01-01"], ROWS)
    return Made("category", values, values)


def codes(random, _):
    values = np.array([1234, *random.choice([1234, 90210, 7], ROWS - 1)])
    return Made("category", [f"{each:05}" for each in values], values)


def lists(random, _):
    values = [random.permutation(["x", "y z", "7"])[: 1 + row % 3].tolist() for row in range(ROWS)]
    form = pick(random, ["|".join, "; ".join, str])
    return Made("categories", list(map(form, values)), values)


def vectors(random, _):
    values = random.integers(-8, 8, (ROWS, 3)) / 4
    form = pick(random, [str, lambda row: str(row.tolist()), lambda row: " ".join(map(str, row))])
    return Made("vector", list(map(form, values)), values.tolist())


MAKERS = amounts, counts, flags, dates, zoned, durations, words, codes, lists, vectors


def with_gaps(random, made):
    gap = pick(random, ["", "NA"]) if made.type in ("number", "date", "duration") else ""
    is_gap = (random.random(ROWS) < pick(random, [0, 0.2])) & (np.arange(ROWS) > 2)
    text = [gap if missing else each for each, missing in zip(made.text, is_gap, strict=True)]
    typed = [None if missing else each for each, missing in zip(made.typed, is_gap, strict=True)]
    return Made(made.type, text, typed)


def some_ids(random):
    """As text, and as a data frame would have them."""
    numbers = random.permutation(ROWS) + pick(random, [0, 1, 995])
    form = pick(random, ["{}", "{:05}", "n{}", "name {}"])
    text = [form.format(each) for each in numbers]
    return text, (numbers.tolist() if text[0].isdigit() else text)


def alone(text, typed, row, options):
    """Each way in which one row may be handed over."""
    one = text.iloc[[row]]
    yield "file", saved(one, "later.csv", **options)
    yield "frame of text", one
    yield "typed row", pd.DataFrame({name: [cells[row]] for name, cells in typed.items()})
    yield "row of a typed frame", pd.DataFrame(typed).iloc[[row]]


@pytest.mark.parametrize("seed", range(12))
def test_a_lone_row_gets_the_features_that_it_had(seed):
    random = np.random.default_rng(seed)
    options = {"sep": pick(random, ",;\t"), "header": seed % 4 > 0}
    has_commas = options["sep"] == ";"
    makers = random.permutation(MAKERS)[:5]
    made = [with_gaps(random, maker(random, has_commas)) for maker in makers]
    names = ["id", *(each.__name__ for each in makers)] if options["header"] else list("123456")
    ids, typed_ids = some_ids(random)
    text = pd.DataFrame(dict(zip(names, [ids, *(each.text for each in made)], strict=True)))
    typed = dict(zip(names, [typed_ids, *(each.typed for each in made)], strict=True))
    graph = from_frames(saved(text, **options), list(zip(ids, np.roll(ids, 1), strict=True)))
    assert [graph.schema.nodes.columns[name].type for name in names[1:]] == [e.type for e in made]
    for row in random.choice(ROWS, 3, replace=False):
        place = graph.rows_by_id[ids[row]]
        for form, given in alone(text, typed, row, options):
            later, where = from_frames(given, [], like=graph), f"{form}: {text.iloc[row].tolist()}"
            assert later.ids == (ids[row],), where
            assert np.array_equal(dense(later)[0], dense(graph)[place]), where
            for name, values in graph.columns.items():
                np.testing.assert_array_equal(later.columns[name], values[[place]], where)
        added = read_added(graph, "later.csv", None, None, config_for({}, graph)).nodes
        assert added.ids == (ids[row],) and np.array_equal(dense(added)[0], dense(graph)[place])


@pytest.mark.parametrize("seed", range(12))
def test_a_lone_edge_gets_the_ends_and_the_weight_that_it_had(seed):
    random = np.random.default_rng(seed)
    options = {"sep": pick(random, ",;\t"), "header": seed % 4 > 0}
    (ids, typed_ids), weights = some_ids(random), amounts(random, options["sep"] == ";")
    names = pick(random, [("source", "target"), ("payer", "payee"), ("to", "from")])
    made = [
        Made("", ids, typed_ids),
        Made("", np.roll(ids, 1), np.roll(typed_ids, 1).tolist()),
        Made("", [each.lstrip("-") for each in weights.text], np.abs(weights.typed)),
    ]
    made = dict(zip([*names, "weight"] if options["header"] else "123", made, strict=True))
    if seed % 3 == 0:
        made.popitem()
    if seed % 2:
        made = {"when": dates(random, False)} | made
    text = pd.DataFrame({name: each.text for name, each in made.items()})
    typed, nodes = {name: each.typed for name, each in made.items()}, {"id": ids, "z": range(ROWS)}
    graph = from_frames(nodes, saved(text, **options), include_columns=("z",))
    assert graph.adjacency.nnz == ROWS
    for row in random.choice(ROWS, 2, replace=False):
        ends = {graph.rows_by_id[ids[row]], graph.rows_by_id[ids[row - 1]]}
        had = {pair: weight for pair, weight in graph.adjacency.todok().items() if {*pair} == ends}
        for form, given in alone(text, typed, row, options):
            found = from_frames(nodes, given, like=graph).adjacency.todok()
            assert dict(found) == had, f"{form}: {text.iloc[row].tolist()}"
