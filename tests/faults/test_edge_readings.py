"""Edge tables that could be misread: their ends, weights, sides and direction."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from small_tables import (
    RING,
    bipartite,
    case,
    kind_of,
    nodes_with,
    one_way,
    refusal,
    saved,
    sizes,
    spelt,
    written,
)

from ncgt_jax import from_arrays, from_frames, from_links
from ncgt_jax.config.data import DataConfig
from ncgt_jax.links.held_out import with_held_out
from ncgt_jax.links.pairs import pairs_of

USERS, ITEMS = bipartite()
FIRST, SECOND = one_way()
_RANDOM = np.random.default_rng(1)
_DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(_RANDOM.integers(0, 90, 200)), "D")
COLUMNS = {
    "u": spelt("u", USERS),
    "i": spelt("i", ITEMS),
    "U": USERS,
    "I": ITEMS,
    "a": spelt("p", FIRST),
    "b": spelt("p", SECOND),
    "A": FIRST,
    "B": SECOND,
    "iso": _DAYS.strftime("%Y-%m-%d"),
    "us": _DAYS.strftime("%m/%d/%Y %H:%M"),
    "compact": _DAYS.strftime("%Y%m%d"),
    "unix": _DAYS.as_unit("s").astype(int),
    "year": _RANDOM.integers(1995, 2024, 200),
    "serial": np.arange(5000, 5200),
    "code": spelt("T-", range(200)),
    "basket": 9000 + 2 * USERS + np.arange(200) % 2,
    "price": _RANDOM.uniform(1, 50, 200).round(2),
    "stars": _RANDOM.integers(1, 6, 200),
    "verb": _RANDOM.choice(["view", "buy", "like"], 200),
    "flag": (np.arange(200) < 80).astype(int),
    "truth": np.arange(200) < 80,
    "word": np.where(np.arange(200) < 80, "yes", "no"),
}


def edges(header, contents, **options):
    """A file whose columns are those of COLUMNS that `contents` names."""
    count = min(len(COLUMNS[name]) for name in contents.split())
    table = pd.DataFrame({name: np.asarray(COLUMNS[name])[:count] for name in contents.split()})
    return saved(table, "edges.csv", header=header.split(",") if header else False, **options)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("purchases.csv", (65, 200)),
        ("events.csv", (65, 200)),
        ("triples.csv", (60, 120)),
        ("triples.tsv", (60, 120)),
    ],
)
def test_the_ends_need_not_come_first(name, expected):
    assert sizes(from_links(case(23, name))) == expected


@pytest.mark.parametrize(
    ("header", "contents"),
    [
        ("when,buyer,seller", "iso u i"),
        ("Datum,Kunde,Artikel,Preis", "iso u i price"),
        ("created,who,what", "us u i"),
        ("created,who,what", "unix u i"),
        ("fecha,cliente,producto", "compact u i"),
        ("order_id,customer_id,product_id", "serial U I"),
        ("order_id,customer_id,product_id,quantity", "code u i stars"),
        ("OrderID,CustomerID,ProductID", "basket U I"),
        ("invoice,customer,product", "basket u i"),
        ("review_id,user_id,business_id,stars,date", "code u i stars iso"),
        ("timestamp,visitorid,event,itemid", "unix U verb I"),
        ("user,action,item", "u verb i"),
        ("rating,userId,movieId", "stars U I"),
        ("source,user,item", "verb u i"),
        ("price,shopper,good", "price u i"),
        ("", "iso u i"),
        ("", "unix u i price"),
    ],
)
def test_two_sided_ends_are_found_among_other_columns(header, contents):
    graph = from_links(edges(header, contents))
    assert sizes(graph) == (65, 200) and (graph.adjacency.data == 1).all()


@pytest.mark.parametrize(
    ("header", "contents"),
    [
        ("tx_id,payer,payee", "serial A B"),
        ("tx_id,payer,payee,amount", "code a b price"),
        ("message_id,sent,sender,recipient", "code iso a b"),
        ("year,citing,cited", "year A B"),
        ("call,caller,callee", "serial A B"),
    ],
)
def test_one_sided_ends_are_found_among_other_columns(header, contents):
    graph = from_frames(None, edges(header, contents))
    found = {(graph.ids[a], graph.ids[b]) for a, b in zip(*graph.adjacency.nonzero(), strict=True)}
    prefix = "p" * ("a" in contents.split())
    assert found == set(zip(spelt(prefix, FIRST), spelt(prefix, SECOND), strict=True))


@pytest.mark.parametrize(
    ("header", "contents"),
    [
        ("", "serial A B"),
        ("n,x,y", "serial A B"),
        ("auftrag,kunde,ware", "basket u i"),
        ("store_id,user_id,item_id", "A U I"),
    ],
)
def test_unclear_ends_are_asked_about(header, contents):
    assert "data.edge_columns" in refusal(from_links, edges(header, contents))


@pytest.mark.parametrize(
    "text",
    [
        "a,b,20240124\n",
        "when,buyer,seller\n2024-01-01,a,b\n",
        "tx_id,payer,payee\n1,a,b\n2,b,a\n",
        "order_id,customer_id,product_id\n1,a,b\n2,a,b\n",
    ],
)
def test_the_ends_of_very_few_edges(text):
    graph = from_frames(None, written(text))
    assert graph.ids == ("a", "b") and graph.adjacency[0, 1] == 1


def test_later_tables_follow_the_ends_and_flags_of_training():
    graph = from_links(edges("user_id,item_id,linked", "U I flag"))
    for given in written("item,user\n3,20\n"), [(20, 3, 1), (21, 3, 0)]:
        later = from_links(given, like=graph)
        found = [later.ids[row] for row in np.ravel(later.adjacency.nonzero())]
        assert found == ["user_id:20", "item_id:3"]


@pytest.mark.parametrize("third", ["compact", "unix", "year", "iso"])
def test_a_time_is_no_weight(third):
    assert (from_frames(None, edges("", f"a b {third}")).adjacency.data == 1).all()


@pytest.mark.parametrize("comment", ["# from to year", "% src dst time", "#u v sign_up"])
def test_a_commented_header_names_the_third_column(comment):
    rows = "".join(f"{a} {b} {1990 + a}\n" for a, b in zip(FIRST, SECOND, strict=True))
    graph = from_frames(None, written(f"# A graph\n{comment}\n{rows}", "edges.txt"))
    assert sizes(graph) == (40, 150) and (graph.adjacency.data == 1).all()


@pytest.mark.parametrize("name", ["linked.csv", "label.csv"])
def test_zeros_are_no_links(name):
    assert from_links(case(24, name)).adjacency.nnz == 80


@pytest.mark.parametrize(
    ("heading", "content"), [("is_link", "truth"), ("Label", "word"), ("exists", "flag")]
)
def test_other_flags_of_links(heading, content):
    assert from_links(edges(f"user,item,{heading}", f"u i {content}")).adjacency.nnz == 80


def test_zeros_that_may_be_no_links_are_asked_about():
    assert "'clicked'" in refusal(from_links, path := case(24, "clicked.csv"))
    assert from_links(path, edge_columns=("user_id", "item_id", "clicked")).adjacency.nnz == 80
    assert from_links(path, edge_columns=("user_id", "item_id")).adjacency.nnz == 200


@pytest.mark.parametrize("content", ["truth", "word"])
def test_the_answer_about_zeros_works_for_any_flags(content):
    path = edges("user,item,bought", f"u i {content}")
    assert "'bought'" in refusal(from_links, path)
    assert from_links(path, edge_columns=("user", "item", "bought")).adjacency.nnz == 80


@pytest.mark.parametrize("name", ["ratings.tsv", "u_i.csv"])
def test_users_are_not_taken_for_items(name):
    assert "two_sided" in refusal(from_links, case(25, name))
    assert sizes(from_links(case(25, name), link_kind="two_sided")) == (65, 200)


@pytest.mark.parametrize(
    ("users", "items", "count"), [(30, 20, 200), (30, 20, 60), (20, 50, 300), (100, 95, 900)]
)
def test_ratings_without_a_header_are_asked_about(users, items, count):
    table = pd.DataFrame(bipartite(users, items, count).T).assign(stars=3)
    assert "data.link_kind" in refusal(from_links, saved(table, header=False))


@pytest.mark.parametrize("header", ["buyer,product", "rater_id,movie_id", "from_user,to_item"])
def test_people_and_things_are_two_kinds(header):
    assert sizes(from_links(edges(header, "U I"))) == (65, 200)


def test_numbers_of_things_are_not_parted_by_one_heading():
    assert "data.link_kind" in refusal(from_links, edges("product,accessory", "A B"))


def test_one_kind_of_node_needs_no_header():
    assert sizes(from_links(edges("", "A B"))) == (40, 150)


@pytest.mark.parametrize("header", ["product,bought_with", "item,related_item", "word,synonym"])
def test_the_same_names_at_both_ends_are_one_node_each(header):
    assert sizes(from_links(edges(header, "a b"), link_kind="undirected")) == (40, 150)
    assert sizes(from_frames(None, "edges.csv")) == (40, 150)


def test_products_that_are_bought_together_need_no_setting():
    assert sizes(from_links(edges("product,bought_with", "a b"))) == (40, 150)


@pytest.mark.parametrize("header", ["household_id,store_id", "patient,doctor"])
def test_two_numberings_are_not_merged_by_nodes_from_edges(header):
    key, path = header.split(",")[0], edges(header, "U I")
    nodes = pd.DataFrame({key: range(1, 31), "label": ["a", "b"] * 15})
    assert "data.node_kinds" in refusal(from_frames, nodes, path, nodes_from_edges=True)
    assert sizes(from_frames(nodes, path, nodes_from_edges=True, node_kinds=2)) == (65, 200)
    assert from_frames(nodes, path, nodes_from_edges=True, node_kinds=1).num_nodes == 40


@pytest.mark.parametrize("header", ["citing,cited", "follower_id,followee_id", "Payer,Payee"])
def test_headings_can_show_a_direction(header):
    assert kind_of(from_links(edges(header, "A B"))) == "directed"


@pytest.mark.parametrize("header", ["source,target", "node1,node2", "protein_a,protein_b", "u,v"])
def test_neutral_headings_are_undirected(header):
    assert kind_of(from_links(edges(header, "A B"))) == "undirected"


def test_a_direction_is_asked_about_where_headings_do_not_tell():
    assert "data.link_kind=directed" in refusal(from_links, edges("predator,prey", "a b"))


def test_ids_that_were_rounded_as_floats_are_refused():
    for nodes in None, case(26, "nodes.csv"):
        for message in (
            refusal(from_links, case(26, "edges.csv"), nodes),
            refusal(from_frames, nodes, case(26, "edges.csv")),
        ):
            assert "column 'target'" in message and "rounded as floats" in message
    assert "rounded as floats" in refusal(from_links, case(26, "float32.parquet"))
    assert sizes(from_links(case(26, "clean.csv"))) == (60, 120)
    assert from_frames(None, written("source,target\n7.0,1e+05\n8,7\n")).ids == ("7", "8", "100000")


def test_rounded_ids_are_refused_in_every_form():
    long = pd.DataFrame({"source": FIRST, "target": SECOND}) + 1_500_000_000_000_000_000
    long.to_excel("edges.xlsx", index=False)
    for given in (
        long.astype({"target": float}),
        np.c_[long.source, long.target, np.full(150, 0.5)],
        "edges.xlsx",
        (pd.DataFrame({"source": FIRST, "target": SECOND}) + 20_000_000).astype(np.float32),
    ):
        assert "rounded" in refusal(from_frames, None, given)


@pytest.mark.parametrize(
    ("name", "word"), [("null.csv", "NULL"), ("backslash_n.csv", "N"), ("integers.csv", "NULL")]
)
def test_a_word_for_null_is_no_node(name, word, caplog):
    graph = from_links(case(27, name))
    assert graph.adjacency.nnz == 180 and not any(word in each for each in graph.ids)
    assert "20 rows" in caplog.text and f"{word}'" in caplog.text


def test_na_can_be_an_id():
    assert from_frames(None, written("source,target\nNA,ZA\nZA,BW\n")).ids == ("BW", "NA", "ZA")


def test_links_log_that_the_first_row_may_be_a_header(caplog):
    from_links(written("0,1\n" + "".join(f"{a},{a + 1}\n" for a in range(1, 30))))
    assert "read as an edge" in caplog.text


def test_a_matrix_of_users_and_items_has_two_sides():
    for given in case(28, "matrix.npz"), sp.load_npz(case(28, "matrix.npz")), case(28, "pivot.csv"):
        for settings in {"link_kind": "two_sided"}, {}:
            graph = from_links(given, **settings)
            assert sizes(graph) == (65, 200) and kind_of(graph) == "two_sided"


@pytest.mark.parametrize("ends", ["u i", "U I"])
def test_a_pivot_table_has_two_sides(ends):
    table = pd.crosstab(*(pd.Series(COLUMNS[end], name=end) for end in ends.split()))
    for given in (
        table,
        saved(table, index=True),
        saved(table.where(table > 0), "b.csv", index=True),
    ):
        assert sizes(from_links(given, link_kind="two_sided")) == (65, 200)


def test_tiny_weights_keep_their_edges():
    graph = from_frames(None, written("source,target,weight\na,b,1e-50\nb,c,1e-60\nc,a,1\n"))
    assert graph.adjacency.nnz == 3 and not any("repeated" in note for note in graph.notes)


def test_a_stray_row_number_makes_no_nodes():
    assert "100,000" in refusal(from_arrays, [(0, 1), (1, 2), (2, 99_999)])


def test_the_settings_of_links_are_refused_for_nodes():
    assert "from_links" in refusal(from_frames, nodes_with(), RING, test_pairs=RING)


@pytest.mark.parametrize("twin", ["Zoe\u0308 A", "Zo\xeb\xa0A", " Zo\xeb A"])
def test_another_spelling_of_an_id_is_no_new_node(twin):
    given, pairs = [("Zo\xeb A", "b"), ("b", "c")], [(twin, "c")]
    assert "from another" in refusal(from_links, given + pairs)
    assert "from another" in refusal(from_links, given, test_pairs=pairs)


def test_pairs_that_numpy_saved_have_flags():
    np.savetxt("pairs.txt", [[1, 3, 1], [2, 4, 0]])
    graph = from_links([(1, 2), (2, 3), (3, 4)], test_pairs="pairs.txt")
    assert pairs_of(graph).test.tolist() == [[0, 2, 1], [1, 3, 0]]


def test_later_weights_may_be_said_to_have_other_marks():
    graph = from_frames(None, saved(RING.assign(weight=1.5)))
    later = from_frames(None, RING.assign(weight="1.500"), like=graph, decimal_mark=",")
    assert (later.adjacency.data == 1500).all()


def test_unlinked_pairs_of_the_test_leave_validation(caplog):
    held = {f"{split}_pairs": case(40, f"{split}.csv") for split in ("val", "test")}
    pairs = pairs_of(from_links(case(40, "edges.csv"), **held))
    assert "10 pairs" in caplog.text
    assert not set(map(tuple, pairs.val)) & set(map(tuple, pairs.test))


@pytest.mark.parametrize("seed", range(3))
def test_unlinked_pairs_are_drawn_once(seed):
    config = DataConfig(val_fraction=0.05, test_fraction=0.1, split_seed=seed)
    pairs = pairs_of(with_held_out(from_links(case(40, "edges.csv")), config))
    unlinked = [frozenset(row[:2]) for row in (*pairs.val, *pairs.test) if not row[2]]
    assert len(set(unlinked)) == len(unlinked) == 27
