"""The schema that check saves, which a user edits and hands back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from small_tables import RING, case, nodes_with, refusal, saved, sizes, source_of, written

from ncgt_jax import from_frames, from_links
from ncgt_jax.schema.file import write_schema


def with_schema(text, **columns):
    return from_frames(saved(nodes_with(**columns)), RING, schema=written(text, "schema.toml"))


def edited(old, new):
    text = Path("schema.toml").read_text()
    assert old in text
    return written(text.replace(old, new), "edited.toml")


def test_check_saves_a_schema_that_can_be_edited_and_handed_back(run_command):
    nodes = saved(nodes_with(z=["1,5", "2.000"], plan=[1, 2, 3]), "nodes.csv", sep=";")
    edges = saved(RING, "edges.csv")
    flags = "--config.data.nodes=nodes.csv", "--config.data.edges=edges.csv"
    result = run_command("check", *flags, "--output=schema.toml")
    assert result.returncode == 0 and "'z': feature, number, marks 1.234,5" in result.stdout
    plain, again = from_frames(nodes, edges), from_frames(nodes, edges, schema="schema.toml")
    assert (again.fingerprint, again.schema) == (plain.fingerprint, plain.schema)
    start = 'columns.plan]\nrole = "feature"\ntype = '
    changed = from_frames(nodes, edges, schema=edited(f'{start}"number"', f'{start}"category"'))
    assert source_of(changed, "plan").categories == ("1", "2", "3")
    left_out = edited(start, start.replace("feature", "left out"))
    assert from_frames(nodes, edges, schema=left_out).num_features == 1


@pytest.mark.parametrize(
    ("number", "name", "settings"),
    [
        (30, "nodes.csv", {"label_column": "tags"}),
        (30, "flags.csv", {"label_column": "tags"}),
        (31, "nodes.csv", {"label_column": "tags", "label_separator": ";"}),
        (32, "nodes.parquet", {}),
        (33, "nodes.csv", {"text_columns": ("genres",)}),
        (36, "nodes.csv", {"exclude_columns": ("rate",)}),
        (37, "nodes.csv", {"categorical_columns": ("plan",)}),
        (39, "zone_names.csv", {}),
    ],
)
def test_a_schema_stands_for_the_settings(number, name, settings):
    files = case(number, name), case(number, "edges.csv")
    write_schema(Path("schema.toml"), (graph := from_frames(*files, **settings)).schema)
    again = from_frames(*files, schema="schema.toml")
    assert (again.fingerprint, again.schema) == (graph.fingerprint, graph.schema)


@pytest.mark.parametrize(
    ("number", "name", "settings"),
    [
        (23, "triples.tsv", {}),
        (24, "linked.csv", {}),
        (24, "clicked.csv", {"edge_columns": ("user_id", "item_id")}),
        (25, "ratings.tsv", {"link_kind": "two_sided"}),
        (28, "pivot.csv", {}),
        (29, "edges.csv", {}),
    ],
)
def test_a_schema_stands_for_the_settings_of_links(number, name, settings):
    write_schema(Path("schema.toml"), (graph := from_links(case(number, name), **settings)).schema)
    again = from_links(case(number, name), schema="schema.toml")
    assert (again.fingerprint, again.schema) == (graph.fingerprint, graph.schema)


@pytest.mark.parametrize("word", ["-1", "unknown"])
def test_a_schema_keeps_the_labels_that_were_said_to_be_real(word):
    nodes = nodes_with(label=["0", "1", word])
    write_schema(Path("schema.toml"), from_frames(nodes, RING, classes=(word,)).schema)
    assert word in from_frames(nodes, RING, schema="schema.toml").class_names


def test_a_schema_may_state_only_some_things():
    text = """
    [nodes.columns]
    y = {role = "target", unlabelled = [0]}
    x = {marks = "1.234,5"}
    day = {order = "day_first"}
    label = {role = "left out"}
    """
    graph = with_schema(text, y=[0, 1, 2], x=["1.234", "950"], day=["01/02/2024", "02/02/2024"])
    assert graph.class_names == ("1", "2") and graph.columns["x"][0] == 1234
    assert np.ptp(graph.columns["day"]) == 1 and graph.num_features == 3


def test_a_schema_may_state_only_the_weight():
    schema = written('[edges.columns]\nkm = {role = "weight"}', "schema.toml")
    assert (from_frames(None, RING.assign(km=2), schema=schema).adjacency.data == 2).all()


def test_the_roles_of_edge_columns_can_be_edited():
    edges = saved(RING.assign(weight=2, km=3))
    write_schema(Path("schema.toml"), (graph := from_frames(None, edges)).schema)
    unweighted = from_frames(None, edges, schema=edited('role = "weight"', 'role = "left out"'))
    assert sizes(unweighted) == sizes(graph) and (unweighted.adjacency.data == 1).all()
    two = edited('km]\nrole = "left out"', 'km]\nrole = "weight"')
    assert "'weight', 'km'" in refusal(from_frames, None, edges, schema=two)


def test_a_target_can_be_chosen_by_its_role_alone():
    nodes = saved(
        nodes_with(day=["2024-01-01", "2024-01-02"], size=[1.5, 2.5]).drop(columns="label")
    )
    write_schema(Path("schema.toml"), from_frames(nodes, RING).schema)
    schema = edited('size]\nrole = "feature"', 'size]\nrole = "target"')
    assert from_frames(nodes, RING, schema=schema).targets.values[0, 0] == 1.5


def test_settings_of_roles_win_over_the_schema_and_those_of_spelling_do_not():
    nodes = saved(nodes_with(y=[1.5, 2.5], x=["1,234", "5"], day=["01/02/2024", "02/02/2024"]))
    first = from_frames(nodes, RING, decimal_mark=".", date_order="month_first")
    write_schema(Path("schema.toml"), first.schema)
    assert from_frames(nodes, RING, schema="schema.toml", label_column="y").targets.names == ("y",)
    settings = {"decimal_mark": ",", "date_order": "day_first", "exclude_columns": ("y", "z")}
    graph = from_frames(nodes, RING, schema="schema.toml", **settings)
    assert graph.columns["x"][0] == 1234 and np.ptp(graph.columns["day"]) == 31


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[nodes", "TOML"),
        ("nodes = 3", "nodes must be"),
        ("[node]", "Did you mean 'nodes'"),
        ("[nodes.columns]\nz = 'number'", "column 'z' must be a table"),
        ("[nodes.columns.z]\nrol = 'feature'", "Did you mean 'role'"),
        ("[nodes.columns.z]\nrole = 'label'", "role cannot be 'label'"),
        ("[nodes.columns.z]\nrole = ['key']", "role must be"),
        ("[nodes.columns.z]\ntype = 'float'", "type cannot be 'float'"),
        ("[nodes.columns.z]\nmarks = ','", "marks cannot be ','"),
        ("[nodes.columns.z]\nexact = 'yes'", "exact must be"),
        ("[nodes.columns.z]\ntype = 'date'", "column 'z'"),
        ("[nodes.columns.label]\nrole = 'target'\ntype = 'number'", "column 'label'"),
        ("[nodes.columns.zz]\nrole = 'feature'", "no column 'zz'"),
        ("[nodes.columns]\nid = {role = 'key'}\nz = {role = 'key'}", "'id', 'z'"),
        ("[nodes.columns]\nlabel = {role = 'target'}\nz = {role = 'target'}", "'label', 'z'"),
        ("[edges]\nkind = 'both'", "kind cannot be 'both'"),
        ("[edges.columns]\nfrm = {role = 'source'}\nto = {role = 'destination'}", "'frm'"),
        ("[edges.columns]\nkm = {role = 'weight'}", "no column 'km'"),
    ],
)
def test_a_faulty_schema_is_refused_with_its_cause(text, cause):
    assert cause in refusal(with_schema, text)


def test_a_missing_schema_is_named():
    assert "absent.toml" in refusal(from_frames, nodes_with(), RING, schema="absent.toml")


def dated_tables():
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200)
    users, items = [f"u{n}" for n in range(60)], [f"i{n}" for n in range(20)]
    nodes = {"user": users, "plan": random.integers(3, size=60), "age": random.random(60)}
    labels = {"as_of": days[100:160], "label": random.choice(["a", "b"], 60)}
    edges = {"user": random.choice(users, 200), "item": random.choice(items, 200), "time": days}
    edges |= {"shop": random.integers(4, size=200), "price": random.random(200)}
    return (
        saved(pd.DataFrame(nodes), "users.csv"),
        saved(pd.DataFrame(nodes | labels), "labelled.csv"),
        saved(pd.DataFrame({"item": items, "age": random.integers(4, size=20)}), "items.csv"),
        saved(pd.DataFrame(edges), "log.csv"),
    )


@pytest.mark.parametrize("task", ["labels", "links"])
def test_the_schema_of_dated_tables_is_saved_whole_and_its_edits_are_obeyed(task):
    users, labelled, items, log = dated_tables()

    def read(**settings):
        if task == "links":
            return from_links(log, users, target_nodes=items, **settings)
        return from_frames(labelled, log, **settings)

    def types(old, new, table):
        columns = read(schema=edited(old, new)).database.tables[table].columns
        return {name: values.type for name, values in columns.items()}

    write_schema(
        Path("schema.toml"), (graph := read(**{"labels": {"node_kinds": 2}}.get(task, {}))).schema
    )
    again = read(schema="schema.toml")
    assert (again.fingerprint, again.schema) == (graph.fingerprint, graph.schema)
    assert graph.schema.edges.columns["time"].role == "time"
    own, feature = {"labels": "nodes", "links": "sources"}[task], ']\nrole = "feature"\ntype = '
    for name, table, other in ("plan", own, "age"), ("shop", "edges", "price"):
        old = f'{name}{feature}"number"'
        retyped = types(old, old.replace("number", "category"), table)
        assert retyped == {name: "category", other: "number"}
        assert types(old, f'{name}]\nrole = "left out"', table) == {other: "number"}
    if task == "links":
        old = f'"target age"{feature}"number"'
        assert types(old, old.replace("number", "category"), "targets") == {"age": "category"}
    assert "'plam'" in refusal(read, schema=edited("columns.plan]", "columns.plam]"))
    assert "one of dated tables" in refusal(read, schema="schema.toml", time_column="none")


def test_a_schema_saved_without_time_does_not_undate_links_unasked():
    log = dated_tables()[-1]
    write_schema(Path("schema.toml"), (undated := from_links(log, time_column="none")).schema)
    assert "dated by 'time', which the schema leaves out" in refusal(
        from_links, log, schema="schema.toml"
    )
    assert from_links(log, schema="schema.toml", time_column="none").schema == undated.schema
    timed = edited('time]\nrole = "left out"', 'time]\nrole = "time"')
    assert from_links(log, schema=timed).database.is_dated
