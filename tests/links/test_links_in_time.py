"""Dated links: the guard against the future, the inputs against pandas, and trained models."""

import numpy as np
import pandas as pd
import pytest
from shop import DAY, START, shop_tables
from sklearn.metrics import ndcg_score
from synthetic import TIMED_LINK_SETTINGS, timed_links

from ncgt_jax import NcgtError, fit, from_database, from_links, load, load_config
from ncgt_jax.analysis.report.gather import run_report
from ncgt_jax.analysis.report.page import render
from ncgt_jax.describe.fitted import Fitted
from ncgt_jax.links.lists import by_source
from ncgt_jax.links.timed.log import NEXT, Asked
from ncgt_jax.links.timed.network import LinkDescriber
from ncgt_jax.links.timed.questions import candidates
from ncgt_jax.links.timed.summary import LinkSummariser
from ncgt_jax.links.timed.task import NextLinks
from ncgt_jax.tables.table import text_column

CONFIG = load_config("links").updated(TIMED_LINK_SETTINGS)
TREES = CONFIG.updated({"train.learner": "trees"})
EDGES = timed_links()


def asked_of(log, pairs, time, mode=NEXT):
    ends = (text_column([str(pair[end]) for pair in pairs]) for end in range(2))
    rows = [log.database.rows_of(side, ids) for side, ids in zip(log.sides, ends, strict=True)]
    return Asked(*rows, np.full(len(pairs), time.value // 1000), np.full(len(pairs), mode))


def told(log, fitted, pairs, time):
    summariser, asked = LinkSummariser(log, CONFIG, fitted), asked_of(log, pairs, time)
    found = LinkDescriber(summariser, CONFIG, fitted).describe(asked.as_anchors())
    offered = candidates(summariser, asked.sources, asked.times, True)
    rows = summariser.summary(asked.as_anchors()).rows
    return found[1:], rows, offered.askers, log.names(1, offered.targets)


@pytest.mark.parametrize("kind", ["directed", "undirected", "two_sided"])
@pytest.mark.parametrize("seed", range(2))
def test_no_link_at_or_after_a_time_changes_a_pair_at_that_time(kind, seed):
    random = np.random.default_rng(seed)
    edges = pd.DataFrame(random.integers(25, size=(900, 2)), columns=["source", "target"])
    edges["time"] = START + DAY * random.integers(40, size=len(edges))  # Many tie.
    edges["stars"] = random.integers(5, size=len(edges))
    edges = pd.concat([edges, edges[::9]], ignore_index=True)  # Some come twice at one instant.
    log, fitted = NextLinks(from_links(edges, link_kind=kind), CONFIG).graph, Fitted()
    for day in 9, 25, 39:
        time = START + DAY * day
        pairs = [*edges[edges.time == time][["source", "target"]].values, (3, 99), (99, 3)]
        expected = told(log, fitted, pairs, time)
        future = edges[edges.time >= time].sample(frac=0.5, random_state=0)
        future = future.assign(target=random.integers(30, size=len(future)), stars=1e9)
        changed = from_links(pd.concat([future, edges[edges.time < time][::-1]]), link_kind=kind)
        changed = changed.changed(of_task={**changed.of_task, "cuts": log.of_task["cuts"]})
        np.testing.assert_equal(told(changed, Fitted(fitted), pairs, time), expected)
        assert not np.array_equal(told(log, fitted, pairs, time + DAY)[1], expected[1], True)


def test_a_pairs_past_and_its_latest_links_are_those_that_pandas_finds():
    log, fitted = NextLinks(from_links(EDGES), CONFIG).graph, Fitted()
    source, target, time = EDGES.iloc[-1][["source", "target", "time"]]
    summariser, asked = LinkSummariser(log, CONFIG, fitted), asked_of(log, [(source, target)], time)
    past = EDGES[EDGES.time < time]
    own = past[(past.source == source) & (past.target == target)]
    row = summariser.summary(asked.as_anchors()).rows[0]
    assert row[1] == len(own) > 0 and row[6] == pytest.approx((time - own.time.max()) / DAY, 1e-4)
    _, of_source, _ = LinkDescriber(summariser, CONFIG, fitted).chosen(asked)
    latest = past[(past.source == source) | (past.target == source)].time[::-1]
    found = pd.to_datetime(log.links.times[of_source.links[0]], unit="us")
    assert list(found) == list(latest[: len(found)])


def test_the_scores_of_a_list_are_the_usual_ones():
    hits = np.array([[0, 1, 0, 0, 1, 0, 0, 0, 0, 0]], bool)
    found = by_source(hits, np.array([3]))
    truth, scores = [[*hits[0], 1]], [[*range(11, 1, -1), 0]]
    assert found["ndcg_at_10"][0] == pytest.approx(ndcg_score(truth, scores, k=10))
    assert (found["recall_at_10"][0], found["map_at_10"][0]) == pytest.approx((2 / 3, 0.9 / 3))


@pytest.fixture(scope="module")
def model():
    return fit(from_links(EDGES), CONFIG)


def ndcg(suggested, later):
    gains, found = 1 / np.log2(np.arange(2, 12)), []
    for source, own in later.groupby("source").target:
        listed = suggested[suggested.source == source].target
        found.append(gains[: len(listed)] @ listed.isin(own) / gains[: own.nunique()].sum())
    return np.mean(found)


def test_the_printed_score_is_what_suggest_gets_on_the_latest_period(model):
    results, start = model._run.results, EDGES.time[round(0.9 * len(EDGES))]
    later = EDGES[EDGES.time >= start]
    found = ndcg(model.suggest(at=start), later)
    assert (
        results["score"]["metric"] == "ndcg_at_10"
        and results["test_sources"] == later.source.nunique()
    )
    assert found == pytest.approx(results["test_ndcg_at_10"]["mean"], abs=0.01)
    assert found > results["classic"]["popularity"]["ndcg_at_10"] + 0.2
    assert {"linking again", "the latest partner"} <= results["classic"].keys()
    assert results["candidate_recall"]["all"] >= results["test_recall_at_10"]["mean"] - 1e-9
    page = render(run_report(model._run, model._findings()))
    assert "NDCG@10" in page and "Where candidates come from" in page and "linked before" in page


def test_known_partners_are_suggested_only_where_links_recur(model):
    def are_known(table):
        return (
            table.merge(
                EDGES[["source", "target"]].drop_duplicates(), "left", indicator=True
            )._merge
            == "both"
        )

    assert are_known(model.suggest(top=1)).mean() > 0.9
    assert not are_known(model.suggest(repeats=False)).any()
    once = EDGES.drop_duplicates(["source", "target"])
    assert not are_known(fit(from_links(once), TREES).suggest()).any()
    assert not are_known(
        fit(from_links(EDGES), TREES.updated({"task.repeats": "no"})).suggest()
    ).any()


def test_pairs_are_scored_at_their_times_and_an_unknown_id_is_counted(model, caplog):
    test = EDGES[-60:][["source", "target", "time"]]
    others = test.assign(target=np.roll(test.target, 7))
    found = model.score_pairs(pd.concat([test, others, test[:1].assign(target="nobody")]))
    assert (
        list(found.columns) == ["source", "target", "time", "score"] and found.score.notna().all()
    )
    assert (found.score[:60].to_numpy() > found.score[60:120].to_numpy()).mean() > 0.7
    assert "1 pair with an unknown id" in caplog.text
    best = model.suggest(["u3"], top=1)
    pair = [("u3", best.target[0])]
    assert model.score_pairs(pair).score[0] == pytest.approx(best.score[0], abs=1e-5)
    reasons = model.explain(*pair[0])
    assert reasons.score == pytest.approx(best.score[0], abs=1e-5) and reasons.is_known
    assert len(reasons.past) and 0 < reasons.context.attention.sum() <= 1


def test_later_links_are_used_and_scored_without_training_again():
    early, late = EDGES[:-200], EDGES[-200:]
    model = fit(from_links(early), TREES)
    added, whole = (from_links(each, like=model.graph) for each in (late, EDGES))
    assert model.suggest(graph=added).equals(model.suggest(graph=whole))
    assert not model.suggest(graph=added).equals(model.suggest())
    results = model.evaluate(added)
    found = ndcg(model.suggest(at=early.time.max() + pd.Timedelta(1, "us")), late)
    assert results["test_ndcg_at_10"]["mean"] == pytest.approx(found)


def test_a_new_source_gets_suggestions_from_a_list_of_its_links(model):
    found = model.suggest_for(["u10", "u11", "u12"], top=3, repeats=False)
    assert list(found.columns) == ["target", "score", "rank", "origin"]
    assert all(
        5 <= int(name[1:]) <= 17 and name not in ("u10", "u11", "u12") for name in found.target
    )
    assert next(iter(model.similar(["u10"], top=1).target)) in {f"u{each}" for each in range(6, 15)}
    with pytest.raises(NcgtError, match=r"not among the sources.*suggest_for"):
        model.suggest(["nobody"])


def test_in_a_database_two_tables_are_joined_by_a_third(tmp_path):
    tables = shop_tables()
    owners = tables["lines"].merge(tables["orders"]).customer_id.str[1:].astype(int)
    tables["lines"]["product_id"] = 1 + (owners + (tables["lines"].quantity > 3)) % 8
    database = from_database(tables)
    links = from_links(
        database, entity="customers", target_entity="products", link_where="quantity < 4"
    )
    assert len(links.links.times) == (tables["lines"].quantity < 4).sum()
    fit(links, TREES, workdir=tmp_path)
    best = load(tmp_path).suggest(top=1, database=tables, at="2024-10-01")
    assert (best.target == 1 + best.source.str[1:].astype(int) % 8).mean() > 0.7
    with pytest.raises(NcgtError, match=r"The links could be .* data.target_entity"):
        from_links(database)


def test_a_split_column_is_obeyed_if_it_goes_by_time():
    parts = np.repeat(["train", "val", "test"], [len(EDGES) - 400, 150, 250])
    task = NextLinks(from_links(EDGES.assign(part=parts)), CONFIG)
    assert "150 for validation, the latest 250" in task.graph.notes[-1]
    with pytest.raises(NcgtError, match="'part' does not go by time"):
        NextLinks(from_links(EDGES.assign(part=parts[::-1])), CONFIG)
    assert from_links(EDGES, time_column="none").task == "links"
    with pytest.raises(NcgtError, match="1 different times"):
        fit(from_links(EDGES.assign(time=START)), TREES)


def test_the_commands(tmp_path, run_command):
    EDGES[:-100].to_csv(tmp_path / "edges.csv", index=False)
    EDGES[-100:].to_csv(tmp_path / "later.csv", index=False)
    settings = [
        f"--config.{name}={each}" for name, each in TREES.changed("trees.", "train.learner").items()
    ]
    for arguments in (
        ("train", "--config=links", "--config.data.edges=edges.csv", *settings),
        ("predict", "--top=2", "--at=2024-03-01", "--output=top.csv"),
        ("predict", "--pairs=later.csv", "--edges=later.csv", "--output=pairs.csv"),
    ):
        done = run_command(*arguments, "--workdir=run", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert list(pd.read_csv(tmp_path / "pairs.csv").target) == list(EDGES.target[-100:])
    assert set(pd.read_csv(tmp_path / "top.csv")["rank"]) == {1, 2}


def test_dates_under_any_heading_date_the_links():
    links = timed_links().rename(columns={"time": "bought_on"})
    assert np.array_equal(from_links(links).links.times, from_links(timed_links()).links.times)


def test_a_log_without_a_header_is_dated_by_its_unix_times(tmp_path):
    links = timed_links()[["source", "target", "time"]]
    links = links.assign(time=links.time.astype("datetime64[s]").astype(int))
    links.to_csv(path := tmp_path / "log.txt", sep=" ", header=False, index=False)
    read = from_links(path, link_kind="directed")
    assert np.array_equal(read.links.times, from_links(links).links.times)
    assert np.array_equal(from_links(path, like=read).links.times, read.links.times)


def test_a_source_without_links_gets_the_popular_targets(model):
    assert set(model.suggest_for([], top=3).origin) == {"popular"}


@pytest.mark.parametrize(
    ("name", "values", "settings"),
    [
        ("label", (0, 1), {}),
        ("weight", (0, 2.5), {}),
        ("clicked", ("no", "yes"), {"edge_columns": ("source", "target", "clicked")}),
    ],
)
def test_rows_that_are_marked_as_no_link_are_none_now_or_later(name, values, settings):
    table = timed_links()
    is_link = np.arange(len(table)) % 3 > 0
    table[name], is_early = np.where(is_link, values[1], values[0]), np.arange(len(table)) < 200
    early = from_links(table[is_early], **settings)
    assert len(early.links.times) == len(
        from_links(table[is_early & is_link].iloc[:, :3]).links.times
    )
    later = from_links(table[~is_early], like=early)
    assert len(later.links.times) == len(from_links(table[is_link].iloc[:, :3]).links.times)


def test_training_rows_are_computed_once_however_many_others_follow(monkeypatch):
    monkeypatch.setattr("ncgt_jax.links.timed.summary._MOST_KEPT", 0)
    task = NextLinks(from_links(EDGES), CONFIG)
    summariser, train = LinkSummariser(task.graph, CONFIG, Fitted()), task.examples("train").anchors
    rows = summariser.training_summary(train).rows
    summariser.summary(task.examples("val").anchors)
    monkeypatch.delattr(LinkSummariser, "_computed")
    np.testing.assert_array_equal(summariser.summary(train[::97]).rows, rows[::97])
