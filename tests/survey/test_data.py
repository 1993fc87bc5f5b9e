"""Counts, labelled images and labels: the data that has no t."""

import gzip
import struct

import numpy as np
import pytest

from interp_jax import InputError, Sequences, inspect_data, load_data
from interp_jax.counts import Counts
from interp_jax.data.labels import Label

MATRIX = [[0, 2, 1], [0, 0, 0], [5, 0, 0], [1, 1, 0]]
DOCUMENTS = "4 3\n0 2\n1 2 2 1\n1 0\n\n2 1\n0 5\n3 2\n0 1 1 1\n"


def counts_in(tmp_path, name, text, **settings):
    (tmp_path / name).write_bytes(text.encode())
    return load_data(tmp_path / name, kind="counts", **settings).x


def test_counts_keep_every_entry_under_any_choice_of_rows():
    matrix = np.random.default_rng(0).poisson(0.8, (6, 150)) * (np.arange(6) != 2)[:, None]
    assert (Counts.of(matrix)[np.array([4, 2, 4])].to_scipy().toarray() == matrix[[4, 2, 4]]).all()


@pytest.mark.parametrize(
    "text", [DOCUMENTS, "\ufeff" + DOCUMENTS.replace("\n", " \r\n\r\n").replace(" ", "\t")]
)
def test_the_def_format(text, tmp_path):
    (tmp_path / "Vocab.txt").write_text("ash\n\nbirch\ncedar\n")
    x = counts_in(tmp_path, "a.DAT", text)
    assert (x.to_scipy().toarray().tolist(), x.names) == (MATRIX, ("ash", "birch", "cedar"))


@pytest.mark.parametrize(
    "text",
    [
        "user,item,count\nann,tea,2\nbo,jam,1\nann,jam,3\n",
        "Plays\n\nCount;User ID;Item\n3;ann;jam\n\n1;bo;jam\n1;ann;tea\n1;\uff41nn;tea\n",
        "user\titem\n" + "ann\ttea\n" * 2 + "ann\tjam\n" * 3 + "bo\tjam\n",
    ],
)
def test_a_table_of_users_and_items(text, tmp_path):
    x = counts_in(tmp_path, "a.csv", text)
    assert (x.to_scipy().toarray().tolist(), x.names) == ([[3, 2], [1, 0]], ("jam", "tea"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.dat", DOCUMENTS[:-4], "cut short"),
        ("a.dat", "5" + DOCUMENTS[1:], "first line says 5"),
        ("a.dat", DOCUMENTS.replace("0 5", "3 5"), "uses word 3"),
        ("a.dat", DOCUMENTS.replace("0 5", "0 -5"), "whole numbers from 0 up"),
        ("a.dat", "", "must hold whole numbers"),
        ("a.dat", "9999999999 3", "1 to 1,000,000 rows"),
        ("a.npz", "text", "cannot read"),
        ("a.csv", "user,item,rating\n1,2,3.5\n", "line 2: '3.5' is not a whole number"),
        ("a.csv", "user,item,count\n1,2,3.000\n", "may be in thousands"),
        ("a.csv", "user,item\nann,tea\nAnn,jam\n", "set data.id_case"),
        ("a.csv", "user,item,stars\n1,2,3\n", "cannot tell which columns"),
        ("a.csv", "user,item\n1,2\n3,\n", "missing user or item"),
    ],
)
def test_bad_counts_are_refused(name, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        counts_in(tmp_path, name, text)


def test_a_pair_of_idx_files_is_labelled_and_has_no_t(tmp_path, capsys):
    x = np.arange(8 * 25, dtype=np.uint8).reshape(8, 5, 5)
    (tmp_path / "a-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, *x.shape) + x.tobytes()
    )
    with pytest.raises(InputError, match="no a-labels-idx1-ubyte beside it"):
        load_data(tmp_path, kind="mnist")
    (tmp_path / "a-labels-idx1-ubyte.gz").write_bytes(
        gzip.compress(struct.pack(">2I", 0x801, 8) + bytes(range(8)))
    )
    data = load_data(tmp_path, kind="mnist")
    assert (data.x[..., 0] == x).all()
    assert (data.known_t, data.labels["label"].tolist()) == (None, list(range(8)))
    inspect_data.main([str(tmp_path), "--config=mnist", f"--sheet={tmp_path}/sheet.png"])
    assert "no t" in capsys.readouterr().out


def test_an_array_that_might_be_the_t_is_not_dropped(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.zeros((4, 5, 5), np.uint8), angle=np.arange(4))
    with pytest.raises(InputError, match="needs arrays named x and t"):
        load_data(tmp_path / "a.npz")


def test_a_label_budget_is_even_over_classes_and_stays_in_its_split():
    data = Sequences(np.zeros((200, 1, 1)), labels={"digit": np.arange(200) % 5})
    known = Label.named("auto", data.summary()).chosen(data, data.indices("train"), 20, 0)
    assert np.bincount(data.labels["digit"][known]).tolist() == [4] * 5
    assert set(data.split[known]) == {"train"}


def test_the_real_files_have_their_published_sizes(real_data):
    digits = load_data(real_data("mnist"), kind="mnist").labels["label"]
    assert (digits[:5].tolist(), np.bincount(digits)[:2].tolist()) == ([7, 2, 1, 0, 4], [980, 1135])
    articles = load_data(real_data("def-wikipedia"), kind="counts").x
    assert (articles.shape, articles.to_scipy()[[0]].nnz) == ((1000, 7701), 781)
