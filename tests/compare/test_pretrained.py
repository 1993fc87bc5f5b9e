"""The adapters, against each library's own forward pass."""

import http.server
import json
import threading

import numpy as np
import pytest
from hub_models import channels_first, channels_last, downloaded, tiny_autoencoder
from numpy.testing import assert_allclose

from interp_jax.errors import InputError
from interp_jax.models.pretrained import pretrained

torch = pytest.importorskip("torch")
diffusers = pytest.importorskip("diffusers")
transformers = pytest.importorskip("transformers")


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def assert_same_as_autoencoder(ours, theirs, images, code=lambda out: out.latent_dist.mean):
    with torch.no_grad():
        codes = code(theirs.encode(2 * channels_first(images) - 1))
        pixels = channels_last(theirs.decode(codes).sample / 2 + 0.5).clip(0, 1)
    assert_allclose(ours.encode(images), codes, atol=2e-4 * float(codes.abs().max()))
    assert_allclose(ours.decode(codes.numpy()), pixels, atol=2e-4)


def test_an_autoencoder_matches_diffusers_with_its_wide_layers_sped_up(tmp_path):
    theirs = tiny_autoencoder(tmp_path, widths=(8, 128))
    assert_same_as_autoencoder(pretrained(tmp_path), theirs, noise(3, 10, 14, 3))


@pytest.mark.parametrize(
    ("build", "field"),
    [
        (lambda: diffusers.VQModel(block_out_channels=(8,), norm_num_groups=4), "latents"),
        (lambda: diffusers.AutoencoderTiny(), "latents"),
        (
            lambda: diffusers.AutoencoderDC(
                latent_channels=4,
                encoder_block_out_channels=(8, 8),
                decoder_block_out_channels=(8, 8),
                encoder_layers_per_block=(1, 1),
                decoder_layers_per_block=(1, 1),
            ),
            "latent",
        ),
    ],
)
def test_other_autoencoders_match_diffusers_and_take_any_size(tmp_path, build, field):
    theirs = build().eval()
    theirs.save_pretrained(tmp_path)
    ours = pretrained(tmp_path)
    assert_same_as_autoencoder(ours, theirs, noise(2, 16, 8, 3), lambda out: out[field])
    assert ours.decode(ours.encode(noise(1, 9, 11, 3))).shape == (1, 9, 11, 3)


def test_grey_bytes_of_an_odd_size_are_padded_and_come_back_as_they_went_in(tmp_path):
    theirs, ours = tiny_autoencoder(tmp_path), pretrained(tmp_path)
    grey = (255 * noise(2, 9, 14, 1)).astype(np.uint8)
    padded = np.pad(grey, [(0, 0), (0, 3), (0, 2), (0, 0)], "edge").repeat(3, -1) / np.float32(255)
    codes = theirs.encode(2 * channels_first(padded) - 1).latent_dist.mean
    colour = channels_last(theirs.decode(codes).sample / 2 + 0.5).clip(0, 1)[:, :9, :14]
    assert_allclose(ours.decode(ours.encode(grey)), colour @ [[0.299], [0.587], [0.114]], atol=1e-4)


def test_a_long_batch_is_split_and_gives_each_images_own_code(tmp_path, monkeypatch):
    tiny_autoencoder(tmp_path)
    ours, images = pretrained(tmp_path), noise(5, 8, 8, 3)
    whole = ours.encode(images)
    monkeypatch.setattr("interp_jax.models.pretrained.runner._CPU_PIXELS", 128)
    assert_allclose(ours.encode(images), whole, atol=1e-5)


def test_bfloat16_is_close_and_is_another_fingerprint(tmp_path):
    tiny_autoencoder(tmp_path)
    full, half = (pretrained(tmp_path, precision=name) for name in ("float32", "bfloat16"))
    codes = full.encode(noise(1, 8, 8, 3))
    assert 0 < np.abs(half.decode(codes) - full.decode(codes)).max() < 0.05
    assert half.fingerprint != full.fingerprint == pretrained(tmp_path).fingerprint
    tiny_autoencoder(tmp_path, seed=1)
    assert pretrained(tmp_path).fingerprint != full.fingerprint


@pytest.mark.parametrize("upsample", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (2, 70, 66), (40, 12, 12)])
def test_winograd_equals_the_direct_convolution(shape, upsample):
    from interp_jax.models.pretrained.winograd import Convolution

    layer = torch.nn.Conv2d(3, 5, 3, padding=1, bias=upsample).requires_grad_(False)
    x = torch.tensor(noise(shape[0], 3, *shape[1:]))
    expected = layer(torch.nn.functional.interpolate(x, scale_factor=1 + upsample))
    assert_allclose(Convolution(layer, upsample)(x), expected, atol=1e-5)


def test_diffusion_decodes_as_the_ddim_pipeline_and_encodes_its_inverse(tmp_path):
    torch.manual_seed(0)
    unet = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(8,),
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        layers_per_block=1,
        norm_num_groups=4,
        add_attention=False,
    )
    scheduler = diffusers.DDIMScheduler(clip_sample=False, beta_end=0.001)
    pipeline = diffusers.DDIMPipeline(unet, scheduler)
    pipeline.save_pretrained(tmp_path)
    ours = pretrained(tmp_path, steps=20)
    theirs = pipeline(2, torch.manual_seed(1), num_inference_steps=20, output_type="np").images
    start = torch.randn(2, 3, 8, 8, generator=torch.manual_seed(1))
    assert_allclose(ours.decode(start.numpy()), theirs, atol=1e-4)
    images = noise(2, 8, 8, 3)
    codes = ours.encode(images)
    assert np.abs(ours.decode(codes) - images).mean() < 0.02 < np.abs(codes).mean()
    assert ours.decode(ours.encode(noise(1, 12, 20, 1))).shape == (1, 12, 20, 1)


def save_encoder(folder, model):
    model.eval().save_pretrained(folder)
    settings = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4], "size": 16}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    images = noise(2, 16, 16, 3)
    scaled = (images - settings["image_mean"]) / settings["image_std"]
    return images, channels_first(scaled.astype(np.float32))


SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = SMALL | {"intermediate_size": 8, "image_size": 16, "patch_size": 8}


def test_a_classifier_gives_its_class_token_and_no_randomly_filled_pooler(tmp_path):
    theirs = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    images, scaled = save_encoder(tmp_path, theirs)
    ours = pretrained(tmp_path)
    assert ours.decode is None
    expected = theirs.vit(scaled).last_hidden_state[:, 0].detach()
    assert_allclose(ours.encode(images), expected, atol=1e-5)
    assert ours.encode(noise(1, 5, 30, 1)).shape == (1, 8)


def test_clip_gives_its_projected_image_embedding(tmp_path):
    config = transformers.CLIPConfig(text_config=SMALL, vision_config=VIT, projection_dim=4)
    theirs = transformers.CLIPModel(config)
    images, scaled = save_encoder(tmp_path, theirs)
    expected = theirs.visual_projection(theirs.vision_model(scaled).pooler_output).detach()
    assert_allclose(pretrained(tmp_path).encode(images), expected, atol=1e-5)


def test_a_masked_autoencoder_sees_the_whole_image(tmp_path):
    images, _ = save_encoder(tmp_path, transformers.ViTMAEModel(transformers.ViTMAEConfig(**VIT)))
    ours = pretrained(tmp_path)
    codes = np.stack([ours.encode(images) for _ in range(4)])
    assert np.ptp(codes, axis=0).max() < 1e-5


def test_what_cannot_be_loaded_safely_or_whole_is_refused(tmp_path):
    import safetensors.torch

    def refused(words):
        with pytest.raises(InputError, match=words) as caught:
            pretrained(tmp_path)
        assert "\n" not in str(caught.value)

    refused("no readable config.json")
    for config, words in [
        ({"model_type": "mine", "auto_map": {"AutoModel": "mine.Model"}}, "own code is never run"),
        ({"model_type": "bert"}, "not an image model"),
        ({"_class_name": "UNet2DConditionModel"}, "is a UNet2DConditionModel"),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(config))
        refused(words)
    weights = tmp_path / "diffusion_pytorch_model.safetensors"
    state = tiny_autoencoder(tmp_path).state_dict()
    safetensors.torch.save_file(dict(list(state.items())[1:]), weights)
    refused("lack 1 of its weights")
    weights.write_bytes(b"cut short")
    refused("cannot load")
    weights.rename(weights.with_suffix(".bin"))
    refused("has no diffusion_pytorch_model.safetensors")
    with pytest.raises(InputError, match="cannot use the device"):
        pretrained(tmp_path, device="abacus")


def test_a_wrong_name_or_no_network_gives_one_line(tmp_path, monkeypatch):
    import functools

    import huggingface_hub

    class NotFound(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        local = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path}
        download = functools.partial(huggingface_hub.snapshot_download, token=False, **local)
        monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
        with pytest.raises(InputError, match="answered 404 for it: check the name"):
            pretrained("nobody/nothing")
        with pytest.raises(InputError, match="nor a hub name"):
            pretrained("runs/of/mine")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(InputError, match="cannot be reached"):
            pretrained("nobody/nothing")
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stabilityai/sd-vae-ft-mse", "stabilityai/sdxl-vae"])
def test_published_autoencoders_match_diffusers(name, spots):
    ours = downloaded(pretrained, name)
    images = spots(1, 2, 32)["x"] / np.float32(255)
    assert_same_as_autoencoder(ours, diffusers.AutoencoderKL.from_pretrained(name), images)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_published_encoders_match_transformers_and_its_preprocessing(name, spots):
    ours, images = downloaded(pretrained, name), spots(1, 2, 224)["x"]
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    inputs = processor(list(images), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(name)(**inputs).pooler_output
    assert_allclose(ours.encode(images), expected.flatten(1), atol=1e-3)


@pytest.mark.slow
def test_the_published_diffusion_model_inverts_to_noise_of_about_unit_size(spots):
    ours, images = downloaded(pretrained, "google/ddpm-cifar10-32", steps=20), spots(1, 1, 32)["x"]
    codes = ours.encode(images)
    assert 0.2 < codes.std() < 1.2
    assert np.abs(ours.decode(codes) - images / 255).mean() < 0.1
