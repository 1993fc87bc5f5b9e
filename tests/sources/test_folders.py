"""Folders of frames, and the decoding that all image files share."""

import numpy as np
import pytest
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
    assert items(load_data(tmp_path)) == expected


@pytest.mark.parametrize(
    ("names", "t"),
    [
        (["cam2_f9_1080p", "cam2_f10_1080p"], [9, 10]),
        (["frame-1", "frame-2"], [1, 2]),
        (["t=-0.5", "t=0.25"], [-0.5, 0.25]),
        (["shot.0009", "shot.0010"], [9, 10]),
        (["1970 (1)", "1970 (2)"], [1, 2]),
        (["2024-01-31", "2024-02-01"], [19753, 19754]),
        (["IMG_20240131_180000", "IMG_20240201_060000"], [19753.75, 19754.25]),
        (["20240131_5", "20240131_7"], [5, 7]),
    ],
)
def test_t_is_the_number_or_date_that_changes(tmp_path, names, t):
    for level, name in enumerate(names):
        save(tmp_path / f"{name}.png", level)
    assert items(load_data(tmp_path)) == [(tmp_path.name, t[0], 0), (tmp_path.name, t[1], 1)]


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
    ],
)
def test_an_unclear_folder_is_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path / name)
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


def test_floats_outside_the_unit_range_are_refused(tmp_path):
    filled(300, np.float32).save(tmp_path / "1.tif")
    with pytest.raises(InputError, match=r"1\.tif: it runs from 300"):
        load_data(tmp_path)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_a_sideways_photograph_is_turned_upright(tmp_path, ending):
    upright = np.zeros((320, 160), np.uint8)
    upright[:160, :80] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # "turn it clockwise to view"
    Image.fromarray(np.rot90(upright)).save(tmp_path / f"1.{ending}", exif=exif)
    x = load_data(tmp_path, image_size=16).x[0, ..., 0]
    assert np.array_equal(x > 128, upright[::20, ::20] > 128)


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
