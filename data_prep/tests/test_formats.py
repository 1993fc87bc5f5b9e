"""Each format is checked by what it looks like when drawn."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from shapes import SQUARE, channels_lit, draw, write_obj, write_painted

from data_prep.renderer.errors import InputError
from data_prep.renderer.surface import read_surface

SQUARE_UV = "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
TEXTURED = "newmtl cloth\nKd 1 0 1\nmap_Kd {}\n"
TEXTURED_SQUARE = f"{SQUARE}{SQUARE_UV}usemtl cloth\nf 1/1 2/2 3/3 4/4\n"
CORNERS = "-1 -1 0\n1 -1 0\n1 1 0\n-1 1 0\n"
PLY_HEADER = (
    "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\n"
    "property float z\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
)


def quadrants_texture():
    colours = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
    return Image.fromarray(colours.repeat(16, axis=0).repeat(16, axis=1))


def quadrants(image):
    # Off the diagonals: PyTorch3D gives a sample exactly on a shared edge to neither face.
    return [channels_lit(image[row, column]).pop() for row in (6, 25) for column in (10, 21)]


def square_mesh(**options):
    vertices = np.array(CORNERS.split(), float).reshape(4, 3)
    return trimesh.Trimesh(vertices, [[0, 1, 2], [0, 2, 3]], process=False, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("quad.obj", SQUARE + "f 1 2 3 4"),
        ("pentagon.obj", SQUARE + "v -1 0 0\nf 1 2 3 4 5"),
        ("lines.obj", SQUARE + "v 50 50 50\nl 1 5\nf 1 2 3\nl 2 5\nf 1 3 4\nl 3 5"),
        ("normals.obj", SQUARE + "vn 0 0 1\nf 1//1 2//1 3//1 4//1"),
        ("relative.obj", SQUARE + "f -4 -3 -2 -1\nv 7 8 9\nv 9 9 9"),
        ("broken_faces.obj", SQUARE + "v nan 0 0\nf 1 2 3 4\nf 1 1 2\nf 1 2 5\nf 1 2"),
        ("untidy.OBJ", "\ufeff" + SQUARE.replace("\n", "\r\n  ") + "f\t1 2 \\\r\n3 4 # lid\r\n"),
        ("lost_materials.obj", "mtllib gone.mtl\n" + SQUARE + "usemtl oak\nf 1 2 3 4"),
        ("plain.off", "OFF\n4 1 0\n" + CORNERS + "4 0 1 2 3\n"),
        ("run_on.off", "OFF4 2 0\n" + CORNERS + "3 0 1 2\n3 0 2 3\n"),
        ("quad.ply", PLY_HEADER + CORNERS + "4 0 1 2 3\n"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_every_spelling_of_a_square_looks_the_same(tmp_path, name, content):
    (tmp_path / "reference.obj").write_text(SQUARE + "f 1 2 3\nf 1 3 4\n")
    (tmp_path / name).write_bytes(content.encode())
    expected = draw(tmp_path / "reference.obj", [25], 10)
    assert (expected < 255).mean() > 0.4
    np.testing.assert_allclose(draw(tmp_path / name, [25], 10), expected, atol=1)


def test_names_in_a_legacy_encoding(tmp_path):
    path = write_painted(tmp_path, "")
    path.write_bytes(
        f"mtllib mesh.mtl\no chaise_été\n{SQUARE}usemtl red\nf 1 2 3 4".encode("cp1252")
    )
    assert quadrants(draw(path)[0]) == ["r"] * 4


@pytest.mark.parametrize("name", ["maps/my cloth.png", r"maps\my cloth.png", r"C:\art\beside.png"])
def test_obj_texture_on_a_quad_is_the_right_way_round(tmp_path, name):
    (tmp_path / "maps").mkdir()
    quadrants_texture().save(tmp_path / "maps/my cloth.png")
    quadrants_texture().save(tmp_path / "beside.png")
    path = write_painted(tmp_path, TEXTURED_SQUARE, TEXTURED.format(name))
    assert quadrants(draw(path)[0]) == ["r", "g", "b", "rg"]


def test_texture_repeats(tmp_path):
    quadrants_texture().save(tmp_path / "cloth.png")
    shifted = TEXTURED_SQUARE.replace(SQUARE_UV, "vt -1.5 3\nvt -0.5 3\nvt -0.5 4\nvt -1.5 4\n")
    path = write_painted(tmp_path, shifted, TEXTURED.format("cloth.png"))
    assert quadrants(draw(path)[0]) == ["g", "r", "rg", "b"]


def test_each_material_keeps_its_own_texture_or_colour(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "a.png")
    Image.new("RGB", (9, 5), "lime").save(tmp_path / "b.png")
    materials = "newmtl a\nmap_Kd a.png\nnewmtl b\nmap_Kd b.png\nnewmtl c\nKd 0 0 1\n"
    faces = "usemtl a\nf 1/1 2/2 5/3\nusemtl b\nf 2/1 3/2 5/3\nusemtl c\nf 3 4 5\n"
    image = draw(write_painted(tmp_path, f"{SQUARE}v 0 0 0\n{SQUARE_UV}{faces}", materials))[0]
    below, right, above = image[26, 16], image[16, 26], image[6, 16]
    assert [channels_lit(pixel) for pixel in (below, right, above)] == [{"r"}, {"g"}, {"b"}]


@pytest.mark.parametrize("content", [None, b"not a picture"])
def test_unusable_texture_is_named_and_falls_back_to_the_colour(tmp_path, content):
    if content:
        (tmp_path / "cloth.png").write_bytes(content)
    path = write_painted(tmp_path, TEXTURED_SQUARE, TEXTURED.format("cloth.png"))
    assert read_surface(path).unusable == ["cloth.png"]
    assert quadrants(draw(path)[0]) == ["rb"] * 4


@pytest.mark.parametrize("suffix", ["ply", "glb", "obj"])
def test_vertex_colours(tmp_path, suffix):
    square_mesh(vertex_colors=[[0, 255, 255]] * 4).export(tmp_path / f"mesh.{suffix}")
    assert quadrants(draw(tmp_path / f"mesh.{suffix}")[0]) == ["gb"] * 4


def test_ply_face_colours(tmp_path):
    square_mesh(face_colors=[[255, 0, 0], [0, 0, 255]]).export(tmp_path / "mesh.ply")
    assert quadrants(draw(tmp_path / "mesh.ply")[0])[::3] == ["b", "r"]


def test_glb_texture_and_node_transform(tmp_path):
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=quadrants_texture())
    visual = trimesh.visual.TextureVisuals([[0, 0], [1, 0], [1, 1], [0, 1]], material)
    scene = trimesh.Scene()
    scene.add_geometry(square_mesh(visual=visual), transform=np.diag([-1.0, 1, 1, 1]))
    scene.export(tmp_path / "mesh.glb")
    assert quadrants(draw(tmp_path / "mesh.glb")[0]) == ["g", "r", "rg", "b"]


def test_glb_vertex_colours_multiply_the_material(tmp_path):
    material = trimesh.visual.material.PBRMaterial(baseColorFactor=[255, 255, 0, 255])
    mesh = square_mesh(visual=trimesh.visual.TextureVisuals(material=material))
    mesh.visual.vertex_attributes["color"] = np.array([[0, 255, 255, 255]] * 4, np.uint8)
    mesh.export(tmp_path / "mesh.glb")
    assert quadrants(draw(tmp_path / "mesh.glb")[0]) == ["g"] * 4


@pytest.mark.parametrize("suffix", ["obj", "off", "ply", "glb"])
@pytest.mark.parametrize("content", [b"", bytes(range(256)), SQUARE.encode()], ids=range(3))
def test_a_file_without_a_mesh_is_refused(tmp_path, suffix, content):
    (tmp_path / f"mesh.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=r"cannot be read|has no faces"):
        read_surface(tmp_path / f"mesh.{suffix}")


def test_a_face_past_the_last_vertex_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be read as OBJ"):
        read_surface(write_obj(tmp_path / "mesh.obj", faces=np.array([[0, 1, 99]])))
