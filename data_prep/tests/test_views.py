"""Framing, light and depth ties."""

import numpy as np
import pytest
import torch
import trimesh
from pytorch3d import renderer
from pytorch3d.structures import Meshes
from shapes import (
    SQUARE,
    WEDGE_FACES,
    WEDGE_VERTICES,
    channels_lit,
    draw,
    real_data,
    write_obj,
    write_painted,
)

from data_prep.renderer.sources import find_meshes
from data_prep.renderer.stage import build_model
from data_prep.renderer.surface import read_surface
from data_prep.renderer.views import rasterise_whole


@pytest.mark.parametrize("azimuth", [0, 70, 160])
def test_matches_a_stock_pytorch3d_renderer(tmp_path, azimuth):
    """Nothing but the fitted vertices is shared: here the camera and its light orbit the mesh."""
    ball = trimesh.creation.icosphere(1).apply_scale([1, 2, 0.6])
    ball.visual.vertex_colors = np.random.default_rng(0).integers(256, size=(42, 3), dtype=np.uint8)
    ball.export(tmp_path / "ball.ply")
    model = build_model(read_surface(tmp_path / "ball.ply").parts, np.eye(3), 20, 64)
    vertices = model.corners.reshape(1, -1, 3)
    colours = torch.tensor(ball.visual.vertex_colors[ball.faces, :3] / 255).float()
    textures = renderer.TexturesVertex(colours.reshape(1, -1, 3))
    mesh = Meshes(vertices, torch.arange(vertices.shape[1]).reshape(1, -1, 3), textures)
    rotation, translation = renderer.look_at_view_transform(4, 20, azimuth)
    camera = renderer.FoVPerspectiveCameras(fov=30, R=rotation, T=translation)
    direction = torch.tensor([[0.45, 0.6, -0.65]]) @ rotation[0].T
    light = renderer.DirectionalLights([[0.42] * 3], [[0.52] * 3], [[0.0] * 3], direction)
    samples = renderer.MeshRenderer(
        renderer.MeshRasterizer(camera, renderer.RasterizationSettings(64)),
        renderer.HardFlatShader(cameras=camera, lights=light),
    )(mesh)
    expected = samples[0, ..., :3].numpy().reshape(32, 2, 32, 2, 3).mean(axis=(1, 3)) * 255

    np.testing.assert_allclose(draw(tmp_path / "ball.ply", [azimuth], 20)[0], expected, atol=0.6)


@pytest.mark.parametrize("elevation", [-60, 0, 20, 60])
@pytest.mark.parametrize("stretch", [(1, 1, 1), (1, 9, 1), (9, 1, 1), (5, 0.1, 5)])
def test_a_full_turn_fills_the_frame_and_stays_inside(tmp_path, elevation, stretch):
    box = trimesh.creation.box(stretch)
    path = write_obj(tmp_path / "box.obj", box.vertices, box.faces)
    drawn = (draw(path, range(0, 360, 15), elevation, size=64) < 255).any(axis=(0, 3))
    rows, columns = np.nonzero(drawn)
    assert 1 <= min(rows.min(), columns.min(), 63 - rows.max(), 63 - columns.max()) <= 3


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_units_and_position_do_not_matter(tmp_path, scale):
    moved = write_obj(tmp_path / "moved.obj", (WEDGE_VERTICES + 1000) * scale)
    np.testing.assert_allclose(draw(moved, [40]), draw(write_obj(tmp_path / "a.obj"), [40]), atol=1)


def test_winding_does_not_matter(tmp_path):
    inside_out = write_obj(tmp_path / "inside_out.obj", faces=WEDGE_FACES[:, ::-1])
    expected = draw(write_obj(tmp_path / "a.obj"), [10, 100], 20)
    # Along a sharp edge the two sides are close enough in depth to count as a tie.
    assert (np.abs(draw(inside_out, [10, 100], 20).astype(int) - expected) > 1).mean() < 0.005


def test_a_white_object_shows_on_the_background(tmp_path):
    path = write_painted(tmp_path, SQUARE + "usemtl snow\nf 1 2 3 4", "newmtl snow\nKd 1 1 1")
    assert draw(path, [-35, 0, 35], -35)[:, 16, 16].max() <= 240


def test_doubled_faces_show_the_side_that_faces_the_camera(tmp_path):
    # The two sides are split along different diagonals, so no triangle has an exact twin.
    path = write_painted(tmp_path, SQUARE + "usemtl red\nf 1 2 3 4\nusemtl blue\nf 4 3 2 1")
    middles = draw(path, [-33, 7, 29, 151, 187, 213], 13, size=64)[:, 20:44, 20:44]
    assert channels_lit(middles[:3]) == {"r"}
    assert channels_lit(middles[3:]) == {"b"}


def test_a_patch_shows_over_the_panel_it_lies_in(tmp_path):
    patch = "v -.7 -.7 0\nv .7 -.7 0\nv .7 .7 0\nv -.7 .7 0\nusemtl green\nf 5 6 7 8\n"
    path = write_painted(tmp_path, SQUARE + "usemtl red\nf 1 2 3 4\n" + patch)
    assert channels_lit(draw(path, [-33, 7, 29], 13, size=64)[:, 24:40, 24:40]) == {"g"}


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_real_shapenet_chairs_have_no_speckle(version):
    """Speckle is rounding noise, so a turn too small to move any edge redraws it."""
    meshes, _ = find_meshes(real_data(f"shapenet-chairs/{version}"))
    for mesh in meshes:
        first, second = draw(mesh.path, [40, 40.001], 20, 128, mesh.rotation).astype(int)
        drawn = (first < 255).any(axis=-1)
        assert drawn.mean() > 0.05
        assert (np.abs(first - second).max(axis=-1) > 3).sum() < 0.005 * drawn.sum()


def test_real_shapenet_chair_is_the_same_through_the_stock_rasteriser():
    mesh = find_meshes(real_data("shapenet-chairs/v1"))[0][0]
    options = {"angles": [55], "elevation": 20, "rotation": mesh.rotation}
    expected = draw(mesh.path, draw=rasterise_whole, **options)
    np.testing.assert_allclose(draw(mesh.path, **options), expected, atol=1)


@pytest.mark.parametrize(
    ("folder", "up"),
    [("shapenet-chairs/v1", "y"), ("shapenet-chairs/v2", "y"), ("modelnet-chairs", "z")],
)
def test_real_chairs_stand_upright_with_their_backs_away_from_the_camera(folder, up):
    for mesh in find_meshes(real_data(folder), up=up)[0]:
        points = build_model(read_surface(mesh.path).parts, mesh.rotation, 20, 64).corners
        _, height, forward = points.reshape(-1, 3).numpy().T
        top = height > height.max() - 0.1 * np.ptp(height)
        assert forward[top].mean() < -0.15 * np.ptp(forward), mesh.name
