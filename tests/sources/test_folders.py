"""Folders of frames, and the decoding that all image files share."""

import itertools
import sys

import cv2
import numpy as np
import pytest
import tifffile
from frames import items, save
from PIL import ExifTags, Image

from interp_jax import InputError, load_data


def test_each_folder_is_a_sequence_and_strays_are_passed_over(tmp_path):
    for folder in ("stühle/椅子", "007"):
        for name, level in [("frame10.PNG", 100), ("frame2.JPG", 20), ("写真1.bmp", 10)]:
            save(tmp_path / folder / name, level)
    for stray in (".DS_Store", "007/Thumbs.db", "007/._frame3.png", "__MACOSX/007/frame4.png"):
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).write_text("not an image")
    (tmp_path / "007/loop").symlink_to(tmp_path)
    expected = [(name, t, 10 * t) for name in ("007", "stühle/椅子") for t in (1, 2, 10)]
    data = load_data(tmp_path)
    assert items(data) == expected
    assert [entry["count"] for entry in data.left_out] == [1, 3, 1]


@pytest.mark.parametrize(
    ("names", "t"),
    [
        (["cam2_f9_1080p", "cam2_f10_1080p"], [9, 10]),
        (["frame-1", "frame-2"], [1, 2]),
        (["cam3-1", "cam3-2"], [1, 2]),
        (["-2", "-1"], [-2, -1]),
        (["t=-0.5", "t=0.25"], [-0.5, 0.25]),
        (["shot.0009", "shot.0010"], [9, 10]),
        (["1970 (1)", "1970 (2)"], [1, 2]),
        (["2024-01-31", "2024-02-01"], [19753, 19754]),
        (["IMG_20240131_180000", "IMG_20240201_060000"], [19753.75, 19754.25]),
        (["20240131_5", "20240131_7"], [5, 7]),
        (["20240131_0001", "20240131_0002"], [1, 2]),
        (["20240131_0900", "20240131_1800"], [19753.375, 19753.75]),
        (["31.01.2024", "01.02.2024"], [19753, 19754]),
        (["01-31-2024_1800", "02-01-2024_0600"], [19753.75, 19754.25]),
        (["31.01.24", "01.02.24"], [19753, 19754]),
        (["Jan 31, 2024", "Feb 1, 2024"], [19753, 19754]),
        (["plot_2023-12", "plot_2024-01"], [19692, 19723]),
        (["S 2024-01-31 at 9.00.00\u202fAM", "S 2024-01-31 at 6.00.00 PM"], [19753.375, 19753.75]),
        (["20240131T120000+0600", "20240131T090000+0000"], [19753.25, 19753.375]),
        (["11am", "1pm"], [39_600, 46_800]),
        (["09-50-00", "10-00-30"], [35_400, 36_030]),
        (["at_0m50s", "at_1m05s"], [50, 65]),
        (["30min", "2h"], [1800, 7200]),
        (["yaw-20", "yaw8"], [-20, 8]),
        (["yaw-5", "yaw+5"], [-5, 5]),
    ],
)
def test_t_is_the_number_or_date_that_changes(tmp_path, names, t):
    for level, name in enumerate(names):
        save(tmp_path / f"{name}.png", level)
    assert items(load_data(tmp_path)) == [("all", t[0], 0), ("all", t[1], 1)]


def test_frame_numbers_are_never_taken_for_degrees(tmp_path):
    for number in range(0, 360, 30):
        save(tmp_path / f"{number}.png")
    assert load_data(tmp_path).period is None


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "holds no images"),
        (["1.png", "cover.png"], "cover.png has no frame number"),
        (["image1.png", "mask1.png"], "image1.png and mask1.png have the same number"),
        (["obj1_1.png", "obj2_2.png"], "more than one number changes"),
        (["IMG_102.jpg", "IMG_103.jpg", "IMG_103 (1).jpg"], r"\(1\).jpg does not have as many"),
        (["a_9998.png", "a_9999.png", "a_0001.png"], "start again after 9999"),
        (["m20.png", "m10.png", "p5.png", "p15.png"], "differ in more than a number"),
        (["01-02-2024.png", "02-03-2024.png"], "set data.time_format to dmy or mdy"),
        (["Jan 30.png", "Feb 1.png"], "differ in more than a number"),
        (["0,5.png", "0,25.png"], "decimal comma"),
        (["1.png", "2.CR2"], "format that is not read"),
        (["a/1.png", "test/1.png"], "named for a split"),
        (["chair/1.png", "mask/1.png"], "could hold an object"),
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, format="png")
    with pytest.raises(InputError, match=message):
        load_data(tmp_path)


def test_objects_and_views_can_be_thinned(tmp_path):
    for name in ("obj10", "obj2", "obj1"):
        for number in range(11):
            save(tmp_path / name / f"{number}.png", number)
    data = load_data(tmp_path, max_objects=2, max_views=3)
    assert items(data) == [(name, t, t) for name in ("obj1", "obj2") for t in (0, 5, 10)]


def filled(value, dtype=np.uint8):
    return Image.fromarray(np.full((6, 8, *np.shape(value)), value, dtype))


@pytest.mark.parametrize(
    ("picture", "ending", "pixel"),
    [
        (filled(77), "png", [77]),
        (filled(77 * 257, np.uint16), "png", [77]),
        (filled(77 * 257, np.uint16), "tif", [77]),
        (filled(0.2, np.float32), "tif", [51]),
        (filled(True, bool), "png", [255]),
        (filled([10, 20, 30]).quantize(), "png", [10, 20, 30]),
        (filled([10, 20, 30]), "gif", [10, 20, 30]),
        (filled([255, 0, 0, 51]), "png", [255, 204, 204]),
        (filled([0, 51]), "png", [204]),
        (filled([255, 0, 0]).convert("CMYK"), "jpg", [255, 0, 0]),
    ],
)
def test_every_kind_of_pixel_keeps_its_colour(tmp_path, picture, ending, pixel):
    picture.save(tmp_path / f"1.{ending}")
    assert np.array_equal(load_data(tmp_path).x, np.full((1, 6, 8, len(pixel)), pixel))


@pytest.mark.parametrize(
    ("dtype", "low", "high", "scale"),
    [
        (np.uint16, 0, 1023, (0, 1023)),
        (np.uint16, 100, 3000, (0, 4095)),
        (np.uint16, 30_000, 30_500, (30_000, 30_500)),
        (np.int16, -1000, 2000, (-1000, 2000)),
        (np.float32, 0, 300, (0, 300)),
    ],
)
def test_deep_pixels_share_one_stated_scale(tmp_path, dtype, low, high, scale):
    values = np.linspace(low, high, 3 * 48).astype(dtype).reshape(3, 6, 8)
    for number, frame in enumerate(values):
        tifffile.imwrite(tmp_path / f"{number}.tif", frame, compression="lzw")
    data = load_data(tmp_path)
    expected = 255 * (values.astype(float) - scale[0]) / (scale[1] - scale[0])
    assert data.x[..., 0] == pytest.approx(expected, abs=0.501)
    assert "from {} (black) to {} (white)".format(*scale) in repr(data)


def test_a_few_bright_pixels_do_not_black_out_the_rest(tmp_path):
    values = np.arange(1024, dtype=np.uint16).reshape(32, 32)
    values[0, 0] = 65535
    Image.fromarray(values).save(tmp_path / "1.png")
    with pytest.raises(InputError, match=r"data\.pixel_range"):
        load_data(tmp_path)
    assert len(np.unique(load_data(tmp_path, pixel_range=(0, 1023)).x)) == 256


def test_deep_pngs_keep_their_colour_and_transparency(tmp_path):
    cv2.imwrite(tmp_path / "1.png", np.full((6, 8, 3), (0, 341, 1023), np.uint16))
    assert load_data(tmp_path).x[0, 0, 0].tolist() == [255, 85, 0]
    Image.fromarray(np.uint16([[0, 128 * 257]])).save(tmp_path / "1.png", transparency=0)
    assert load_data(tmp_path).x.ravel().tolist() == [255, 128]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr"])
def test_a_tiff_looks_as_it_does_to_pillow(tmp_path, mode):
    noise = np.random.default_rng(0).integers(0, 256, (6, 8, 4), np.uint8)
    picture = Image.fromarray(noise if "A" in mode else noise[..., :3]).convert(mode)
    picture.save(tmp_path / "1.tif")
    expected = Image.alpha_composite(Image.new("RGBA", (8, 6), "white"), picture.convert("RGBA"))
    assert (load_data(tmp_path).x[0] == np.asarray(expected)[..., :3]).all()


@pytest.mark.parametrize("ending", ["avif", "heic"])
def test_a_phones_formats_are_read(tmp_path, ending):
    if ending == "heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    save(tmp_path / f"1.{ending}", 100, (64, 64))
    assert load_data(tmp_path).x.mean() == pytest.approx(100, abs=3)


def test_heic_without_its_extra_is_named(tmp_path, monkeypatch):
    save(tmp_path / "1.jpg"), (tmp_path / "2.HEIC").touch()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"2\.HEIC is a HEIC photograph.*\[heic\]"):
        load_data(tmp_path)


def photographs(folder, names):
    for minute, name in enumerate(names):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = (
            f"2024:05:01 10:0{minute}:00"
        )
        save(folder / f"{name}.jpg", 50 * minute, exif=exif)
    return folder


def test_exif_times_order_a_counter_that_starts_again(tmp_path):
    data = load_data(photographs(tmp_path, ["IMG_9998", "IMG_9999", "IMG_0001"]))
    assert data.x.mean((1, 2, 3)).tolist() == [0, 50, 100]
    assert np.diff(data.t) * 1440 == pytest.approx(1)


def test_exif_times_that_contradict_a_cameras_counter_are_a_question(tmp_path):
    photographs(tmp_path, ["IMG_0500", "IMG_0001"])
    with pytest.raises(InputError, match="time_format to exif or number"):
        load_data(tmp_path)
    levels = [load_data(tmp_path, time_format=f).x[0].mean() for f in ("exif", "number")]
    assert levels == [0, 50]


@pytest.mark.parametrize(
    "pattern",
    [
        "{split}/{name}/{k}.png",
        "{name}/{split}/{k}.png",
        "{split}_images/{name}/{k}.png",
        "{name}_{split}/{k}.png",
    ],
)
def test_folders_named_for_splits_are_the_split(tmp_path, pattern):
    for name, k in itertools.product("xy", range(6)):
        save(tmp_path / pattern.format(split="Test" if k % 2 else "train", name=name, k=k))
    data = load_data(tmp_path)
    assert set(data.group) == {"x", "y"}
    assert ((data.split == "test") == (data.t % 2 == 1)).all()


@pytest.mark.parametrize(
    ("pictures", "others"),
    [("x/images", "x/masks"), ("JPEGImages/x", "Annotations/x"), ("x", "x/depth")],
)
def test_masks_are_not_objects(tmp_path, pictures, others):
    save(tmp_path / pictures / "1.png", 7), save(tmp_path / others / "1.png")
    data = load_data(tmp_path)
    assert (items(data), data.left_out[0]["count"]) == ([(pictures, 1, 7)], 1)


def test_a_train_may_be_an_object(tmp_path):
    for name in ("train", "test_tube", "chair"):
        save(tmp_path / name / "1.png")
    assert set(load_data(tmp_path).group) == {"train", "test_tube", "chair"}


def test_renaming_a_flat_folder_changes_nothing(tmp_path):
    for number in range(12):
        save(tmp_path / "a" / f"{number}.png", number)
    before = load_data(tmp_path / "a").fingerprint
    assert load_data((tmp_path / "a").rename(tmp_path / "b")).fingerprint == before
    assert set(load_data(tmp_path / "b", split_version=1).group) == {"b"}


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_a_sideways_photograph_is_turned_upright(tmp_path, ending):
    upright = np.zeros((320, 160), np.uint8)
    upright[:160, :80] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # "turn it clockwise to view"
    Image.fromarray(np.rot90(upright)).save(tmp_path / f"1.{ending}", exif=exif)
    x = load_data(tmp_path, image_size=16).x[0, ..., 0]
    assert np.array_equal(x > 128, upright[::20, ::20] > 128)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"keep_rgb": True}, {"comment": b"\xff\xda"}]
)
def test_small_jpegs_look_as_they_do_to_pillow(tmp_path, mode, options):
    files = [tmp_path / f"{number}.jpg" for number in range(3)]
    for file, noise in zip(files, np.random.default_rng(0).random((3, 21, 30, 3)), strict=True):
        Image.fromarray(np.uint8(255 * noise)).convert(mode).save(file, **options)
    expected = [np.atleast_3d(Image.open(file)) for file in files]
    assert np.array_equal(load_data(tmp_path).x, expected)
    files[1].write_bytes(files[1].read_bytes()[:-20])
    with pytest.raises(InputError, match=r"1\.jpg: image file is truncated"):
        load_data(tmp_path)


def test_other_sizes_are_cropped_to_the_commonest_not_squeezed(tmp_path):
    save(tmp_path / "1.png", 9, (8, 8))
    save(tmp_path / "2.png", 9, (8, 8))
    wide = np.full((16, 64), 255, np.uint8)
    wide[:, 16:48] = 9
    Image.fromarray(wide).save(tmp_path / "3.png")
    assert np.array_equal(load_data(tmp_path).x, np.full((3, 8, 8, 3), 9))


def test_real_jpegs_match_a_plain_full_size_resize(real_data):
    folder = real_data("co3d-frames")
    data = load_data(folder, image_size=64)
    assert (data.t[0], data.t[-1], len(data)) == (25, 181, 10)
    with Image.open(min(folder.rglob("*.jpg"))) as image:
        plain = np.asarray(image.resize((48, 64), Image.Resampling.LANCZOS))
    assert np.abs(data.x[0].astype(int) - plain).mean() < 1.5
