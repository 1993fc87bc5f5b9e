"""Against timm and the `lpips` package, which both import torchvision. Run this file by itself."""

import importlib.util

import numpy as np
import pytest
from hub_models import channels_first, downloaded
from numpy.testing import assert_allclose

from interp_jax.evaluation.lpips import BACKBONE, LPIPS
from interp_jax.models.pretrained import pretrained

if not all(map(importlib.util.find_spec, ("timm", "lpips"))):
    pytest.skip("needs timm and lpips", allow_module_level=True)

import torch

from benchmarks.peers.pretrained import import_torchvision, reference_lpips

import_torchvision()


def assert_same_as_timm(ours, theirs, images):
    import timm

    settings = timm.data.resolve_model_data_config(theirs)
    scaled = ((images - settings["mean"]) / settings["std"]).astype(np.float32)
    with torch.no_grad():
        features = theirs.eval().forward_features(channels_first(scaled))
        expected = theirs.forward_head(features, pre_logits=True)
    assert_allclose(ours.encode(images), expected, atol=1e-3 * float(expected.abs().max()))


def test_a_timm_folder_matches_timm(tmp_path):
    import timm

    theirs = timm.create_model("test_resnet")
    timm.models._hub.save_for_hf(theirs, tmp_path, safe_serialization=True)
    images = np.random.default_rng(0).random((2, *theirs.pretrained_cfg["input_size"][1:], 3))
    assert_same_as_timm(pretrained(tmp_path), theirs, images)


@pytest.mark.slow
def test_the_published_resnet_matches_timm(spots):
    import timm

    name = "timm/resnet18.a1_in1k"
    ours = downloaded(pretrained, name)
    theirs = timm.create_model(f"hf-hub:{name}", pretrained=True)
    assert_same_as_timm(ours, theirs, spots(1, 2, 224)["x"] / 255)


@pytest.mark.slow
def test_lpips_equals_its_makers_package_on_the_same_weights(spots):
    ours, theirs = downloaded(LPIPS, BACKBONE), reference_lpips()
    grey = np.random.default_rng(0).random((3, 17, 35, 1), np.float32)
    for images in (spots(2, 3, 64)["x"] / np.float32(255), grey):
        first, second = images[:-1], images[1:]
        expected = theirs(channels_first(first), channels_first(second), normalize=True).ravel()
        assert expected.min() > 0.05
        assert_allclose(ours(first, second), expected, atol=1e-5)
