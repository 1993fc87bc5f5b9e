"""Edge lists as people save them, and the citation network."""

import functools
import gzip
import hashlib
import http.server
import threading

import numpy as np
import pytest

from interp_jax import InputError, load_config, load_data
from interp_jax.config import override
from interp_jax.data.readers import citation, edge_columns, edge_list, tables
from interp_jax.data.readers.registry import read_data
from interp_jax.data.triplets import sample_triplets

# Source, target, day of January 2024. Nodes appear in the order of their ids.
ROWS = [(1, 2, 1), (2, 3, 3), (1, 2, 4), (4, 1, 5)]
CUMULATIVE = [{(0, 1)}, {(0, 1)}, {(0, 1), (1, 2)}, {(0, 1), (1, 2)}, {(0, 1), (1, 2), (3, 0)}]


def read(path, config="graph", **settings):
    settings = {f"data.{key}": value for key, value in {"path": str(path), **settings}.items()}
    return read_data(override(load_config(config), settings).data, seed=0)


def unix(day):
    return 1704067200 + 86400 * day if isinstance(day, int) else None


def table(folder, pattern="{s},{r},{d}", head="", rows=ROWS):
    lines = [pattern.format(s=s, r=r, d=d, unix=unix(d)) for s, r, d in rows]
    (folder / "edges.csv").write_text(head + "\n".join(lines), encoding="utf-8")
    return folder / "edges.csv"


def edge_sets(data):
    x = data.x
    return [set(zip(x.senders[row], x.receivers[row], strict=True)) for row in x.present]


@pytest.mark.parametrize(
    ("head", "pattern", "columns"),
    [
        ("", "{s},{r},{d}", ""),
        ("# a comment\n% another\n", "{s}  {r} {unix}", ""),
        ("Source\tTarget\tTime\n", "{s}\t{r}\t2024-01-0{d}\r", ""),
        ("\ufeffMy network\n\ndate;weight;to;from\n", "0{d}.01.2024;0,5;n{r};n{s}\n;;;", ""),
        ("day,buyer,seller\n", "{d},é{s},é{r}", ""),
        ("payer,sum,payee,when\n", "{s},9,{r},{d} Jan 2024", "Payer,payee,when"),
        ("", "{s} {r} 1 {unix}", "1,2,4"),
        ("% asym positive\n% 4 4 4\n", "{s} {r} 1 {unix}", ""),
        ("%%MatrixMarket matrix coordinate integer general\n4 4 4\n", "{s} {r} {d}", ""),
        ("", "2024-01-0{d},{s},{r}", ""),
        ("", "{s} {r} 2024-01-0{d} 00:00", "1,2,3+4"),
        ("source,target,time,Datum\n", "{s},{r},00:00,0{d}.01.2024", ""),
        ("year,month,day,a,b\n", "2024,1,{d},{s},{r}", ""),
        ("source,target,date,timestamp\n", "{s},{r},2024-01-0{d},{unix}", ""),
        ("source,target,time,features\n", "{s},{r},{d},0.5,1,2", ""),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_every_spelling_gives_the_same_snapshots(tmp_path, head, pattern, columns, order):
    data = read(table(tmp_path, pattern, head, ROWS[::order]), snapshots=5, columns=columns)
    assert edge_sets(data) == CUMULATIVE


def test_gzip(tmp_path):
    (tmp_path / "e.txt.gz").write_bytes(gzip.compress(table(tmp_path).read_bytes()))
    assert edge_sets(read(tmp_path / "e.txt.gz", snapshots=5)) == CUMULATIVE


def test_ids_that_differ_only_in_case_are_ambiguous_and_unicode_forms_are_not(tmp_path):
    path = table(tmp_path, rows=[("Zo\u00eb", "bo", 1), ("Zoe\u0308", "Bo", 2)])
    with pytest.raises(InputError, match="both 'bo' and 'Bo'"):
        read(path)
    assert [read(path, id_case=rule).x.nodes for rule in ("keep", "ignore")] == [3, 2]


@pytest.mark.parametrize("spelling", ["{}.0", "{}.0E+00", "{}e0"])
def test_ids_saved_as_floats_in_one_column_are_the_same_nodes(tmp_path, spelling):
    rows = [(1, 2, 0), (2, 3, 1), (3, 1, 2)]
    clean = read(table(tmp_path, rows=rows))
    floats = read(table(tmp_path, rows=[(a, spelling.format(b), t) for a, b, t in rows]))
    assert floats.x.nodes == 3
    assert floats.fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("ids", "nodes"),
    [(("1e+05", "100000", "7"), 2), (("1.0", "1", "1.1"), 3), (("1e5", "100000", "ab"), 3)],
)
def test_ids_are_numbers_only_if_all_are_whole(tmp_path, ids, nodes):
    rows = [(ids[0], ids[2], 0), (ids[1], ids[2], 1)]
    assert read(table(tmp_path, rows=rows)).x.nodes == nodes


def test_an_id_that_a_spreadsheet_has_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"1.23457E\+11, which has lost digits"):
        read(table(tmp_path, rows=[("1.23457E+11", 5, 0), (5, 6, 1)]))


@pytest.mark.parametrize("cell", ["NaN", "NA", "n/a", "#N/A", "#REF!"])
def test_a_missing_id_is_neither_a_node_nor_a_comment(tmp_path, cell):
    with pytest.raises(InputError, match=f"has '{cell}' for an id"):
        read(table(tmp_path, rows=[(1, 2, 0), (cell, 3, 1), (3, 1, 2)]))


def test_na_is_a_name_among_words(tmp_path):
    assert read(table(tmp_path, rows=[("NA", "DE", 0), ("DE", "FR", 1)])).x.nodes == 3


def test_a_sliding_window_forgets_and_may_be_empty(tmp_path):
    data = read(table(tmp_path), snapshots=5, window=1)
    assert edge_sets(data) == [{(0, 1)}, set(), {(1, 2)}, {(0, 1)}, {(3, 0)}]


@pytest.mark.parametrize(
    ("rule", "words", "edges"),
    [
        ("active", "the 3 most active nodes", 3),
        ("core", "node c and the nodes that point to it", 2),
    ],
)
def test_a_large_graph_is_cut_and_says_how(tmp_path, rule, words, edges):
    pairs = ["ab"] * 5 + ["ba"] * 4 + ["ac", "dc", "ef"]
    rows = [(*pair, day) for day, pair in enumerate(pairs)]
    summary = read(table(tmp_path, rows=rows), max_nodes=3, cut=rule).summary()
    assert (summary["nodes"], summary["edges"]) == (3, edges)
    assert f"cut to {words}" in summary["source"]
    assert summary["left_out"][0] == {"what": "nodes", "count": 3, "reason": "cut"}


@pytest.mark.parametrize(
    ("head", "pattern", "settings", "message"),
    [
        ("", "{s},{r},1,{d}", {}, "cannot tell which columns"),
        ("a,b,c\n", "{s},{r},{d}", {}, "cannot tell which columns"),
        ("", "{s},{r}", {}, "at least 3 columns"),
        ("", "{s},{r},7", {}, "the same time"),
        ("source,target,time\n1,,1\n", "{s},{r},{d}", {}, "line 2: '' is an edge with a missing"),
        ("source,target,time\n", "{s},{r},{d}", {"columns": "source,target,when"}, "named when"),
        ("", "{s},{r},{d}", {"columns": "0,1,2"}, "columns 1 to 3"),
        ("", "{unix},{s},{r}", {}, "such as 2,3,1"),
        ("source,target,time,until\n", "{s},{r},{d},2024-01-0{s}", {}, "two times, time and until"),
        ("source,target,year,week\n", "{s},{r},202{s},{d}", {}, "two times, year and week"),
        ("% sym unweighted\n", "{s} {r} {d}", {}, "no fourth column"),
        ("%%MatrixMarket matrix coordinate real general\n4 4 9\n", "{s} {r} {d}", {}, "9 entries"),
        ("", "{s},{r},{d}", {"window": "2 days"}, "plain numbers of no known unit"),
        ("", "{s},{r},{unix}", {"window": 90}, "snapshots are empty.*data.window is 90 seconds"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, head, pattern, settings, message):
    with pytest.raises(InputError, match=message):
        read(table(tmp_path, pattern, head), **settings)


@pytest.mark.parametrize("pattern", ["{s},{r},{unix}", "{s},{r},{unix}000", "{s},{r},2024-01-0{d}"])
@pytest.mark.parametrize("window", ["1d", "24 hours", "23h 60min"])
def test_a_window_may_have_a_unit(tmp_path, pattern, window):
    data = read(table(tmp_path, pattern), snapshots=5, window=window)
    assert edge_sets(data) == [{(0, 1)}, set(), {(1, 2)}, {(0, 1)}, {(3, 0)}]


@pytest.mark.parametrize("window", ["soon", "3m", "0d"])
def test_an_unclear_window_is_refused(tmp_path, window):
    with pytest.raises(InputError, match=r"data\.window cannot be"):
        load_data(table(tmp_path), kind="edges", window=window)


@pytest.mark.parametrize(
    ("head", "first", "last"),
    [
        ("date,time", "2024-01-01,11:00 PM", "2024-04-01,1:00 AM"),
        ("time,date", "2300,20240101", "100,20240401"),
        ("year,month,day,hour", "2024,Jan,1,23", "2024,Apr,1,1"),
        ("time,tz", "2024-01-02 01:00,+02:00", "2024-04-01 01:00,UTC"),
    ],
)
def test_a_date_and_a_time_of_day_are_one_time(tmp_path, head, first, last):
    data = read(
        table(tmp_path, head=f"source,target,{head}\n", rows=[(*"ab", first), (*"bc", last)])
    )
    assert np.ptp(data.t) == pytest.approx(90 + 2 / 24)
    assert (data.time_unit, data.time_origin, data.x.names) == ("days", 19723, ("a", "b", "c"))


@pytest.mark.parametrize("stray", [0, -1, 99_999_999_999])
def test_one_time_far_from_the_rest_is_named(tmp_path, stray):
    rows = [(0, 1, stray), *((k, k + 1, 1_700_000_000 + 1000 * k) for k in range(1, 30))]
    with pytest.raises(InputError, match=f"line 1: '{stray}' lies far"):
        read(table(tmp_path, rows=rows))


def test_edges_that_only_come_and_go_need_a_window(tmp_path):
    rows = [(k, k + 1, day) for day in range(20) for k in range(4) if not day or (k + day) % 2]
    with pytest.raises(InputError, match=r"200 of 200 snapshots .* set data\.window"):
        read(table(tmp_path, rows=rows))
    assert len(np.unique(read(table(tmp_path, rows=rows), window=1).x.present, axis=0)) == 3


@pytest.mark.parametrize(
    ("head", "pattern", "graph"),
    [
        ("Source,Target,Type,Timestamp\n", "{s},{r},Undirected,{d}", "auto"),
        ("# Undirected graph: mine.txt\n", "{s} {r} {d}", "auto"),
        ("% sym unweighted\n", "{s} {r} 1 {d}", "auto"),
        ("%%MatrixMarket matrix coordinate integer symmetric\n3 3 3\n", "{s} {r} {d}", "auto"),
        ("", "{s},{r},{d}", "undirected"),
    ],
)
def test_an_undirected_edge_is_one_edge(tmp_path, head, pattern, graph):
    path = table(tmp_path, pattern, head, [(1, 2, 10), (3, 2, 11), (2, 1, 12)])
    both = {(0, 1), (1, 0), (1, 2), (2, 1)}
    assert edge_sets(read(path, snapshots=3, graph=graph)) == [{(0, 1), (1, 0)}, both, both]


@pytest.mark.parametrize(
    ("head", "pattern", "graph"),
    [
        ("% bip unweighted\n", "{s} {r} 1 {d}", "auto"),
        ("user_id,item_id,timestamp\n", "{s},{r},{d}", "auto"),
        ("%%MatrixMarket matrix coordinate integer general\n2 3 3\n", "{s} {r} {d}", "auto"),
        ("", "{s},{r},{d}", "bipartite"),
    ],
)
def test_user_1_is_not_item_1(tmp_path, head, pattern, graph):
    path = table(tmp_path, pattern, head, [(1, 1, 10), (2, 1, 11), (2, 3, 12)])
    data = read(path, snapshots=3, graph=graph)
    assert (data.x.names, data.x.first_side) == (("1", "2", "1", "3"), 2)
    assert edge_sets(data)[-1] == {(0, 2), (1, 2), (1, 3)}


def test_the_citation_network_is_the_papers(real_data):
    data = read(real_data("cit-HepPh"), "citation", split_by="paper")
    summary = data.summary()
    assert (summary["nodes"], summary["edges"], summary["items"]) == (661, 8732, 200)
    assert list(summary["splits"].values()) == [100, 50, 50]
    assert "node 9803315" in data.source
    triplets = sample_triplets(data, "all", 2000, 0)
    sizes = data.x.scored.sum(1)[np.stack([triplets.nearer, triplets.items[:, 1]])]
    assert np.mean(sizes.min(0) / sizes.max(0)) == pytest.approx(0.60, abs=0.03)
    decade = read(real_data("cit-HepPh"), "citation", span="file")
    assert (~decade.x.present.any(1)).sum() == 121


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in for SNAP on loopback, with a tiny network, and an empty cache."""
    texts = ["# citing cited\r\n2 1\r\n3 1\r\n3 2\r\n9 1\r\n", "01 2000-01-01\n3 2000-03-01\n"]
    texts[1] += "2 2000-02-01\n2 2000-06-01\n"
    files = {
        name: gzip.compress(t.encode()) for name, t in zip(citation.SHA256, texts, strict=True)
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        monkeypatch.setattr(citation, "SHA256", digests)
        monkeypatch.setattr(citation, "URL", f"http://127.0.0.1:{httpd.server_port}/")
        monkeypatch.setattr(citation.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield httpd
        httpd.shutdown()


def test_the_files_are_downloaded_once(server, tmp_path):
    first = read("", "citation", snapshots=3)
    assert edge_sets(first) == [{(1, 0)}, {(1, 0)}, {(1, 0), (2, 0), (2, 1)}]
    assert first.t.tolist() == [0, 14.5, 29]
    for name in citation.SHA256:
        (tmp_path / name).unlink()
    assert read("", "citation", snapshots=3).fingerprint == first.fingerprint


def test_a_wrong_checksum_is_refused_and_not_kept(server, tmp_path):
    (tmp_path / "cit-HepPh.txt.gz").write_bytes(b"something else")
    with pytest.raises(InputError, match="the checksum is wrong"):
        read("", "citation")
    assert not list((tmp_path / "cache").rglob("*.gz"))


def test_offline_the_message_says_what_to_get_and_where_to_put_it(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"Get cit-HepPh.txt.gz and cit-HepPh-dates.*in .*cache"):
        read("", "citation")


@pytest.mark.parametrize("ids", [lambda k: k, lambda k: k - 5, lambda k: 10**12 + k])
def test_a_long_list_is_read_in_parts_then_from_the_cache(tmp_path, monkeypatch, data_cache, ids):
    for module, name, value in (
        (tables, "_BLOCK", 2**12),
        (edge_list, "_CACHED_BYTES", 0),
    ):
        monkeypatch.setattr(module, name, value)
    rng = np.random.default_rng(0)
    rows = np.column_stack([ids(rng.integers(0, 60, (4000, 2))), rng.integers(0, 9, 4000)])
    path = table(tmp_path, rows=rows.tolist())
    first = read(path, snapshots=9)
    counts = [len({(s, r) for s, r, day in rows if day <= now}) for now in range(9)]
    assert first.x.present.sum(1).tolist() == counts
    with monkeypatch.context() as patch:
        patch.setattr(edge_columns, "read_table", None)
        assert read(path, snapshots=9).fingerprint == first.fingerprint
    assert read(path, snapshots=9, window=1.0).x.present[-1].sum() < counts[-1]

    path.write_text(path.read_text() + "\n1,2,3,4")
    with pytest.raises(InputError, match="4001"):
        read(path, snapshots=9)
