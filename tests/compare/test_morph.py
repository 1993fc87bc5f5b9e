"""Frames between pictures, against blends in NumPy; and a graph's edges at a date."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hub_models import narrow_vgg
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

import interp_jax
from interp_jax import InputError, morph
from interp_jax.comparison.morphing import morph_frames
from interp_jax.comparison.movies import frame_writer
from interp_jax.config import load_config, override
from interp_jax.evaluation.lpips import LPIPS

PICTURES = np.random.default_rng(0).integers(0, 256, (3, 16, 16, 3), np.uint8)
PIXELS = (lambda x: x, lambda z: z)


def fade(first, last, lam):
    return first + lam[:, None, None, None] * (last - first)


@pytest.mark.parametrize("model", [PIXELS, fade])
def test_the_path_passes_through_every_picture(model):
    assert_allclose(morph_frames(model, PICTURES[:2], 6), np.linspace(*PICTURES[:2], 6), atol=0.51)
    assert (morph_frames(model, PICTURES, 7)[::3] == PICTURES).all()
    assert (morph_frames(model, PICTURES, 6, loop=True)[::2] == PICTURES).all()


def test_even_speed_evens_out_a_path_that_hurries(tmp_path):
    lpips = LPIPS(narrow_vgg(tmp_path))

    def spread(even_speed):
        frames = morph_frames(
            lambda a, b, lam: fade(a, b, lam**2), PICTURES[:2], 8, even_speed=even_speed
        )
        assert (frames[[0, -1]] == PICTURES[:2]).all()
        return scipy.stats.variation(lpips.along(frames))

    assert spread(lpips) < 0.2 * spread(False)


def test_pictures_of_other_sizes_are_fitted_with_a_word():
    wide, grey = Image.new("RGB", (64, 16), "red"), np.full((40, 40), 0.2)
    with pytest.warns(UserWarning, match="picture 2 is cropped to its middle 25%"):
        frames = morph_frames(PIXELS, [grey, wide], 2, image_size=20)
    assert frames.shape == (2, 20, 20, 3)
    assert frames[:, 9, 9].tolist() == [[51, 51, 51], [255, 0, 0]]


def test_what_cannot_be_morphed_is_refused(tmp_path):
    for words, call in {
        "at least two": lambda: morph_frames(PIXELS, PICTURES[:1]),
        "frames must be from 3": lambda: morph_frames(PIXELS, PICTURES, 2),
        "has no decoder": lambda: morph_frames((PIXELS[0], None), PICTURES),
        "cannot be 'lerp'": lambda: morph_frames(PIXELS, PICTURES, interpolator="lerp"),
        "cannot read the image": lambda: morph_frames(PIXELS, [tmp_path / "a.png"] * 2),
        "floats in": lambda: morph_frames((PIXELS[0], lambda z: 255 * z), PICTURES),
        "cannot write .jpg": lambda: frame_writer(tmp_path / "a.jpg"),
    }.items():
        with pytest.raises(InputError, match=words):
            call()


def test_every_format_reads_back(tmp_path):
    frames = np.arange(20, 220, 40, np.uint8).reshape(-1, 1, 1, 1) * np.ones((15, 21, 1), np.uint8)
    frame_writer(tmp_path / "frames")(frames)
    files = sorted((tmp_path / "frames").iterdir())
    assert (np.stack([Image.open(file) for file in files]) == frames[..., 0]).all()
    with pytest.raises(InputError, match="already holds frames"):
        frame_writer(tmp_path / "frames")
    for name in ("a.gif", "a.webp", "a.mp4", "a.webm"):
        av = name[2:] in ("mp4", "webm") and pytest.importorskip("av")
        frame_writer(tmp_path / name)(frames)
        if av:
            read = [frame.to_image() for frame in av.open(tmp_path / name).decode(video=0)]
        else:
            read = [frame.copy() for frame in ImageSequence.Iterator(Image.open(tmp_path / name))]
        assert_allclose([np.mean(f.convert("L")) for f in read], frames[:, 0, 0, 0], atol=3)


def test_the_command_morphs_photographs_with_a_run(tiny_config, tmp_path):
    interp_jax.train_and_evaluate(tiny_config(), tmp_path / "run")
    run, files = interp_jax.load(tmp_path / "run"), [str(tmp_path / f"{k}.png") for k in "ab"]
    for file, colour in zip(files, ("black", "white"), strict=True):
        Image.new("RGB", (90, 70), colour).save(file)
    morph.main([f"--model={run.workdir}", *files, "--frames=3", f"--output={tmp_path}/frames/"])
    codes = run.encode(np.arange(2.0).reshape(2, 1, 1, 1) * np.ones((12, 12, 3), np.float32))
    expected = 255 * np.clip(run.decode(codes.mean(0, keepdims=True))[0], 0, 1)
    assert_allclose(Image.open(tmp_path / "frames/frame_0001.png"), expected, atol=0.6)
    with pytest.raises(SystemExit, match="is one of the pictures"):
        morph.main([f"--model={run.workdir}", *files, f"--output={files[0]}"])


@pytest.mark.slow
def test_a_graph_run_lists_its_edges_at_a_date_by_name(tmp_path, capsys):
    rng = np.random.default_rng(0)
    people = np.array([f"person {k}" for k in range(12)])
    mail = pd.DataFrame(people[rng.integers(12, size=(80, 2))], columns=["source", "target"])
    mail["date"] = pd.date_range("2001-01-01", periods=80)
    mail.to_csv(tmp_path / "mail.csv", index=False)
    settings = {"data.path": str(tmp_path / "mail.csv"), "data.snapshots": 40, "train.steps": 30}
    config = override(load_config("graph:small"), settings | {"eval.interpolators": "linear"})
    results = interp_jax.train_and_evaluate(config, tmp_path / "run").to_dict()
    capsys.readouterr()
    morph.main([f"--model={tmp_path / 'run'}", "--at=2001-02-10", "--interpolator=linear"])
    edges = pd.read_csv(io.StringIO(capsys.readouterr().out))

    run = interp_jax.load(tmp_path / "run")
    data = run.read_data()
    weights = [np.interp(40, data.t, own) for own in np.eye(len(data))]  # 10 February is day 40
    code = np.tensordot(weights, run.encode(data.x), 1)[None]
    chances = data.item_kind.as_floats(run.decode(code), data.x)[0]
    expected = np.array(data.x.names)[np.argwhere(chances >= results["thresholds"]["linear"])]
    assert len(expected)
    assert edges[["source", "target"]].to_numpy().tolist() == expected.tolist()
    for at, words in [("2002-01-01", "not between the snapshots of 2001"), ("7", "are dates")]:
        with pytest.raises(SystemExit, match=words):
            morph.main([f"--model={run.workdir}", f"--at={at}"])
