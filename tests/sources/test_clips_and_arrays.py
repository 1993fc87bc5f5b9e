import gzip
import struct
import sys
from fractions import Fraction

import numpy as np
import pytest
from frames import items, save
from PIL import Image

from interp_jax import InputError, load_data

LEVELS = np.arange(6) * 40
FRAMES = np.broadcast_to(LEVELS[:, None, None, None], (6, 16, 32, 3)).astype(np.uint8)


def animation(path, **options):
    first, *rest = map(Image.fromarray, FRAMES[:3])
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def video(path, ticks=range(6), codec="mpeg4"):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=10, width=32, height=16)
        for tick, pixels in zip(ticks, FRAMES, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["a.GIF", "a.png", "a.webp"])
def test_an_animation_is_timed_by_its_durations(tmp_path, name):
    data = load_data(animation(tmp_path / name, duration=[100, 300, 100], lossless=True))
    assert items(data) == [("all", 0, 0), ("all", 0.1, 40), ("all", 0.4, 80)]


def test_a_frame_with_no_delay_lasts_as_in_a_browser_and_a_poster_is_no_frame(tmp_path):
    assert load_data(animation(tmp_path / "a.gif", duration=[0, 300, 0])).t.tolist() == [
        0,
        0.1,
        0.4,
    ]
    data = load_data(animation(tmp_path / "a.png", duration=200, default_image=True))
    assert items(data) == [("all", 0, 40), ("all", 0.2, 80)]
    assert data.left_out[0]["count"] == 1


def test_renaming_a_clip_changes_nothing_but_under_the_first_split_version(tmp_path):
    one, other = animation(tmp_path / "a.gif"), animation(tmp_path / "b.gif")
    assert load_data(one).fingerprint == load_data(other).fingerprint
    assert set(load_data(one, split_version=1).group) == {"a.gif"}


def test_videos_are_split_by_gap_however_many_they_are(tmp_path):
    for name in "abcd":
        video(tmp_path / f"{name}.mp4")
    assert [load_data(tmp_path, split_by=by).split_by for by in ("auto", "paper")] == [
        "gap",
        "view",
    ]


def test_a_tiff_stack_counts_its_pages(tmp_path):
    assert items(load_data(animation(tmp_path / "a.tif"))) == [("all", t, 40 * t) for t in range(3)]


def test_a_folder_of_animations_has_a_sequence_for_each(tmp_path):
    animation(tmp_path / "a.gif"), animation(tmp_path / "b.gif")
    assert load_data(tmp_path).group.tolist() == ["a.gif"] * 3 + ["b.gif"] * 3
    save(tmp_path / "1.png")
    with pytest.raises(InputError, match="unclear which kind of file"):
        load_data(tmp_path)
    save(tmp_path / "2.png")
    assert "left out 2 videos" in repr(load_data(tmp_path))


@pytest.mark.parametrize(
    ("name", "codec", "ticks"),
    [
        ("a.mp4", "libx264", [0, 1, 2, 5, 6, 9]),
        ("a.MOV", "mpeg4", range(6)),
        ("a.webm", "libvpx", range(6)),
        ("a.avi", "libx264", range(6)),
    ],
)
def test_a_video_gives_its_frames_at_their_times(tmp_path, name, codec, ticks):
    data = load_data(video(tmp_path / name, ticks, codec), image_size=16)
    assert data.x.shape == (6, 8, 16, 3)
    assert data.t == pytest.approx(np.array(ticks) / 10)
    assert data.x.mean((1, 2, 3)) == pytest.approx(LEVELS, abs=4)


def test_a_long_video_can_be_thinned(tmp_path):
    assert load_data(video(tmp_path / "a.mp4"), max_views=2).t.tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),  # a phone held upright
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda a: np.rot90(a, 2)),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda a: np.rot90(a, 2).swapaxes(0, 1)),
    ],
)
def test_a_video_is_shown_by_its_display_matrix(tmp_path, matrix, shown):
    av = pytest.importorskip("av")
    pixels = np.zeros((16, 32, 3), np.uint8)
    pixels[:8, :16] = 255
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=10, width=32, height=16)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + stream.encode())
    content = (tmp_path / "a.mp4").read_bytes()
    at = content.index(b"tkhd") + 44
    a, b, c, d = (entry << 16 for entry in matrix)
    turn = struct.pack(">9i", a, b, 0, c, d, 0, 0, 0, 1 << 30)
    (tmp_path / "a.mp4").write_bytes(content[:at] + turn + content[at + 36 :])
    x = load_data(tmp_path / "a.mp4").x[0]
    assert np.array_equal(x > 128, shown(pixels) > 128)


def test_wide_pixels_are_made_square(real_data):
    data = load_data(real_data("videos") / "carphone_pristine.mp4", image_size=999, max_views=3)
    assert data.x.shape == (3, 144, round(176 * 128 / 117), 3)


def test_a_broken_video_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    path = video(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(InputError, match=r"a\.mp4"):
        load_data(path)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pip install '\.\[video\]'"):
        load_data(path)


def idx(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


@pytest.mark.parametrize("channels", [slice(None), slice(1), 0])
@pytest.mark.parametrize("sequences", [1, 2])
def test_arrays_count_their_frames(tmp_path, sequences, channels):
    array = (FRAMES if sequences == 1 else np.stack([FRAMES] * sequences))[..., channels]
    np.save(tmp_path / "a.npy", array)
    (tmp_path / "a-idx3-ubyte.gz").write_bytes(gzip.compress(idx(array)))
    expected = [(str(group), t, 40 * t) for group in range(sequences) for t in range(6)]
    for path in tmp_path.iterdir():
        assert items(load_data(path, image_size=8)) == expected


def test_the_axis_along_which_pictures_change_smoothly_is_time(tmp_path):
    rng = np.random.default_rng(0)
    walks = rng.uniform(40, 200, (9, 1, 8, 8)) + rng.normal(0, 2, (9, 20, 8, 8)).cumsum(1)
    walks = walks.astype(np.uint8)
    for array, axes in [(walks, ""), (walks.swapaxes(0, 1), ""), (walks.T, "XYTG")]:
        np.save(tmp_path / "a.npy", array)
        assert np.array_equal(load_data(tmp_path / "a.npy", axes=axes).x.ravel(), walks.ravel())


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (FRAMES.transpose(0, 3, 1, 2), "channels last"),
        (FRAMES[0, 0], "expected"),
        (np.tile(LEVELS.astype(np.uint8), (16, 16, 1)), "set data.axes to TYX or YXT"),
        (FRAMES[:0], "expected"),
        (FRAMES * 1.0, r"floats must be in \[0, 1\]"),
        (np.array([{}]), "Python objects"),
    ],
)
def test_a_bad_npy_is_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.idx", idx(FRAMES)[:-1], "ends before the 6 images"),
        ("labels-idx1-ubyte", idx(FRAMES.ravel()), "does not hold images"),
        ("a.idx", b"", "cannot read"),
        ("a.npy", b"", "cannot read"),
        ("a.xlsx", b"", "must be a folder of images, a CSV"),
    ],
    ids=range(5),
)
def test_other_bad_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_data(tmp_path / name)


def test_mnist_has_its_published_mean(real_data):
    data = load_data(real_data("mnist") / "t10k-images-idx3-ubyte.gz")
    assert data.x.shape == (10_000, 28, 28, 1)
    assert data.x.mean() / 255 == pytest.approx(0.1325, abs=1e-4)
