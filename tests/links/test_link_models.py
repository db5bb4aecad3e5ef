import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import cosine_similarity
from synthetic import LINK_SETTINGS, tiny_links

from ncgt_jax import NcgtError, fit, from_links, load, load_config, pretrain
from ncgt_jax.analysis.report.gather import run_report
from ncgt_jax.analysis.report.page import render
from ncgt_jax.links.pairs import pairs_of, with_pairs

CONFIG = load_config("links").updated(LINK_SETTINGS)
EDGES = tiny_links()
NODES = pd.DataFrame({"id": [*EDGES.stack().unique(), "alone"]})
NETWORK = nx.from_pandas_edgelist(EDGES)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("links") / "run"
    fit(from_links(EDGES, NODES), CONFIG, workdir=workdir)
    return load(workdir)


def test_scores_keep_the_order_and_ignore_which_end_is_first(model, caplog):
    pairs = [("n9", "n50"), ("n3", "n4"), ("n5", "n5"), ("n9", "n50"), ("alone", "n3")]
    table = model.score_pairs(pairs)
    assert list(zip(table.source, table.target, strict=True)) == pairs
    assert table.score[1] > 5 * table.score[0] == 5 * table.score[3] and table.score[4] > 0
    assert np.isnan(table.score[2]) and "with itself" in caplog.text
    np.testing.assert_array_equal(model.score_pairs([p[::-1] for p in pairs]).score, table.score)


def test_on_a_random_graph_the_test_is_at_chance():
    edges = np.random.default_rng(0).integers(600, size=(3000, 2))
    results = fit(from_links(edges), CONFIG.updated({"data.test_fraction": 0.3})).evaluate()
    assert abs(results["test_roc_auc"]["mean"] - 0.5) < 0.04


def test_suggestions_are_new_ranked_and_scored_as_pairs_are(model):
    table = model.suggest(top=4)
    assert list(table["rank"]) == [1, 2, 3, 4] * len(NODES) and not table.duplicated().any()
    pairs = list(zip(table.source, table.target, strict=True))
    assert len(set(pairs)) == len(pairs)
    assert not any(a == b or NETWORK.has_edge(a, b) for a, b in pairs)
    assert (table.groupby("source").score.diff().dropna() <= 0).all()
    np.testing.assert_allclose(model.score_pairs(pairs).score, table.score, rtol=1e-4)
    assert set(table.source[table.origin == "popular"]) == {"alone"}
    filled = table.target[table.source == "alone"]
    assert sorted(map(NETWORK.degree, filled)) == sorted(dict(NETWORK.degree).values())[-4:]


def test_suggestions_keep_to_the_targets(model):
    known = next(iter(NETWORK["n10"]))
    table = model.suggest(["n10"], top=5, targets=[known, "n10", "n16", "n60"])
    assert dict(zip(table.target, table.origin, strict=True)) == {"n16": "nearby", "n60": "popular"}


def test_a_new_node_is_pointed_to_its_neighbours_neighbours(model):
    edges = pd.concat([EDGES, pd.DataFrame({"source": "new", "target": ["n40", "n42", "n43"]})])
    table = model.suggest(["new"], top=2, graph=from_links(edges, like=model.graph))
    assert all(36 <= int(name[1:]) <= 47 for name in table.target) and len(table) == 2


def test_an_explanation_gives_real_neighbours_and_paths(model):
    best = model.suggest(["n20"], top=1).iloc[0]
    found = model.explain("n20", best.target)
    assert found.score == pytest.approx(best.score, rel=1e-4) and not found.is_known
    assert set(found.shared.id) == set(nx.common_neighbors(NETWORK, "n20", best.target)) != set()
    for path, _, chance in found.paths.values:
        assert nx.is_simple_path(NETWORK, path) and (path[0], path[-1]) == ("n20", best.target)
        assert chance == pytest.approx(np.prod([1 / NETWORK.degree[n] for n in path[:-1]]))
    far = model.explain("n20", "n60").paths
    assert list(far.steps) == [nx.shortest_path_length(NETWORK, "n20", "n60")]
    assert model.explain("n20", "alone").paths.empty


def test_users_are_offered_items():
    random = np.random.default_rng(0)
    users = random.integers(60, size=500)
    edges = pd.DataFrame({"user": users, "item": users % 3 + 3 * random.integers(15, size=500)})
    model = fit(from_links(edges), CONFIG)
    assert "paths of three steps" in model.evaluate()["classic"]
    table = model.suggest(top=2).astype({"source": int, "target": int})
    assert len(table) == 120 and (table.source % 3 == table.target % 3).mean() > 0.9
    assert table.merge(edges, left_on=["source", "target"], right_on=["user", "item"]).empty
    scores = model.score_pairs({"item": [7, 7], "user": [7, 50]})
    assert list(scores.source) == [7, 50] and scores.score[0] > scores.score[1]
    assert model.suggest("item:7", top=3).target.str.startswith("user:").all()
    assert model.similar("user:7", top=3).target.str.startswith("user:").all()
    with pytest.raises(NcgtError, match="user:7 or item:7"):
        model.similar(7)


def test_direction_is_learnt_and_a_node_without_links_is_placed_by_its_columns():
    """Links run from a low x to a high one, between nodes of one colour."""
    random = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(120), "x": np.arange(120) / 7, "colour": list("abc") * 40})
    edges = np.sort(3 * random.integers(40, size=(500, 2)) + random.integers(3, size=(500, 1)))
    model = fit(from_links(edges, nodes, link_kind="directed"), CONFIG)
    forward, back = (model.score_pairs(each).score for each in (edges[:99], edges[:99, ::-1]))
    assert (forward > back).mean() > 0.8
    grown = from_links(None, pd.concat([nodes, nodes[:1].assign(id=500)]), like=model.graph)
    table = model.suggest([500], top=3, graph=grown)
    assert set(table.origin) == {"alike"} and 0 in set(table.target)


@pytest.mark.parametrize("kind", ["links", "classes"])
def test_similar_nodes_are_the_nearest_embeddings(kind, model, tiny_run):
    model = model if kind == "links" else load(tiny_run)
    table, cosines = model.similar(["n20", "n5"], top=3), cosine_similarity(model.embed())
    np.fill_diagonal(cosines, -2)
    rows = table[["source", "target"]].map(model.graph.rows_by_id.get).to_numpy()
    np.testing.assert_allclose(table.score, cosines[*rows.T], atol=1e-5)
    np.testing.assert_allclose(
        table.score, -np.sort(-cosines[rows[::3, 0]])[:, :3].ravel(), atol=1e-5
    )
    assert kind != "links" or all(abs(int(name[1:]) - 20) < 6 for name in table.target[:3])


def test_similar_gives_as_many_as_there_are_and_names_a_node_without_any(model, caplog):
    table = model.similar(["n20", "alone"], top=len(NODES) + 5)
    assert set(table.source) == {"n20"} and table.target.is_unique
    assert set(table.target) >= set(NETWORK) - {"n20"} and "n20" not in set(table.target)
    assert "nothing is like 'alone'" in caplog.text


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.predict(), "--pairs or --top"),
        (lambda model: model.predict_new(NODES), "from_links"),
        (lambda model: model.explain("n3"), "explains a pair"),
        (lambda model: model.explain("n3", "n3"), "two different nodes"),
        (lambda model: model.suggest(["nobody"]), "not nodes of the graph"),
        (lambda model: model.suggest(top=0), "from 1 to"),
    ],
)
def test_bad_questions_are_refused(model, ask, message):
    with pytest.raises(NcgtError, match=message):
        ask(model)


def test_an_unknown_id_is_scored_as_new_and_counted(model, caplog):
    scores = model.score_pairs([("n3", "n4"), ("n3", "nobody")]).score
    assert scores[0] == pytest.approx(model.score_pairs([("n3", "n4")]).score[0])
    assert 0 < scores[1] < scores[0] and "1 pair with an unknown id" in caplog.text
    assert list(model.suggest_for(["n3", "n4"], top=3)["rank"]) == [1, 2, 3]


def test_other_models_and_graphs_are_refused(model, tiny_run):
    with pytest.raises(NcgtError, match="does not predict links"):
        load(tiny_run).suggest()
    with pytest.raises(NcgtError, match=r"Use configs/links\.py"):
        fit(model.graph, "auto")
    directed = with_pairs(model.graph, pairs_of(model.graph)._replace(kind="directed"))
    with pytest.raises(NcgtError, match=r"like=model\.graph"):
        model.suggest(graph=directed)


def test_settings_that_would_do_nothing_are_named(model, caplog):
    with pytest.raises(NcgtError, match=r"set data\.test_fraction in its config"):
        from_links(EDGES, test_fraction=0.4)
    for name, value in ("link_kind", "directed"), ("test_pairs", "test.csv"):
        with pytest.raises(NcgtError, match="from_links"):
            fit(from_links(EDGES), CONFIG.updated({f"data.{name}": value}))
    with pytest.raises(NcgtError, match="Give no selector"):
        fit(model.graph, CONFIG.updated({"task.min_recall": 0.5}), selector=lambda *_: None)
    assert "links ignores task.min_recall" in caplog.text


def test_a_grown_graph_is_embedded_in_the_same_space(model):
    grown = from_links(EDGES, pd.concat([pd.DataFrame({"id": ["!"]}), NODES]), like=model.graph)
    np.testing.assert_allclose(model.embed(["n3"], graph=grown), model.embed(["n3"]), atol=1e-6)


def test_an_edge_list_can_be_pre_trained_on():
    settings = {"pretrain": {"epochs": 1, "tasks": ["structure"]}, "context.k": 3}
    encoder = pretrain(from_links(EDGES), {"model.layers": 1} | settings)
    assert encoder.similar(["n3"], top=2)["rank"].tolist() == [1, 2]


def test_the_commands(model, run_command, tmp_path):
    (tmp_path / "pairs.csv").write_text("source;target\n=1+1;n3\nn3;n70\n", "utf-16")
    for command, columns in (
        ("predict --pairs=pairs.csv --encoding=utf-16", "source,target,score"),
        ("predict --top=2 --ids==1+1 --targets=n7,n8,n50", "source,target,score,rank,origin"),
        ("similar --top=2 --ids==1+1", "source,target,score,rank"),
    ):
        given = *command.split(), f"--workdir={model._run.path}", "--output=out.csv"
        assert run_command(*given, cwd=tmp_path).returncode == 0
        header, first, _ = (tmp_path / "out.csv").read_text().splitlines()
        assert header == columns and first.startswith("'=1+1,")
    given = f"--workdir={model._run.path}", "--clusters=3", "--output=out.csv"
    assert run_command("cluster", *given, cwd=tmp_path).returncode == 0
    assert pd.read_csv(tmp_path / "out.csv").cluster.nunique() == 3


def test_the_report_shows_peers_and_paths(model):
    page = render(run_report(model._run, model._findings()))
    assert all(text in page for text in ("Resource allocation", "Hits@10", "Shared neighbour"))
