import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from colorops.errors import ColoropsError
from colorops.inference.dinov2 import build_network
from colorops.inference.tokens import compute_tokens, stretch_contrast
from colorops.inference.weights import REPOSITORY, REVISION, WEIGHTS_NAME, prepare_model
from support import save_image, to_gray


@pytest.fixture(scope="module")
def weights_path():
    prepare_model()
    return Path(huggingface_hub.hf_hub_download(REPOSITORY, WEIGHTS_NAME, revision=REVISION))


@pytest.fixture(scope="module")
def float_model(weights_path, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "float.onnx"
    path.write_bytes(build_network(weights_path, quantize=False))
    return path


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


def compute_expected_tokens(weights, gray):
    """The published model in NumPy, for an image of the size that it was trained on."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].reshape(len(weights[f"{name}.bias"]), -1).T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    rgb = (gray[..., None] - np.float32([0.485, 0.456, 0.406])) / np.float32([0.229, 0.224, 0.225])
    patches = rgb.reshape(37, 14, 37, 14, 3).transpose(0, 2, 4, 1, 3).reshape(37 * 37, -1)
    x = np.vstack([weights["embeddings.cls_token"][0], linear(patches, "embeddings.patch_embeddings.projection")])
    x += weights["embeddings.position_embeddings"][0]
    outputs = []
    for block in (f"encoder.layer.{index}" for index in range(12)):
        q, k, v = (
            linear(norm(x, f"{block}.norm1"), f"{block}.attention.attention.{part}").reshape(-1, 6, 64).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attended = (softmax(q @ k.swapaxes(1, 2) / 8, -1) @ v).swapaxes(0, 1).reshape(x.shape)
        x += linear(attended, f"{block}.attention.output.dense") * weights[f"{block}.layer_scale1.lambda1"]
        hidden = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        x += (
            linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{block}.mlp.fc2")
            * weights[f"{block}.layer_scale2.lambda1"]
        )
        outputs.append(norm(x, "layernorm")[1:])
    return np.hstack(outputs[2::3])


def test_the_float_graph_computes_dinov2(weights_path, float_model, photos):
    gray = np.pad(photos["astronaut"][..., 1] / np.float32(255), 3)
    tokens = compute_tokens(gray, (37, 37), float_model).reshape(37 * 37, -1)
    np.testing.assert_allclose(tokens, compute_expected_tokens(load_file(weights_path), gray), atol=5e-3)


def test_the_int8_graph_stays_close_to_the_float_graph(float_model, photos):
    gray = photos["chelsea"][..., 1] / np.float32(255)
    actual, expected = (compute_tokens(gray, (16, 24), model)[..., -384:] for model in (prepare_model(), float_model))
    cosines = (actual * expected).sum(-1) / np.linalg.norm(actual, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert cosines.mean() > 0.985


def test_stretching_undoes_fading_and_leaves_a_blank_page_blank(photo):
    gray = photo[..., 1] / np.float32(255)
    np.testing.assert_allclose(stretch_contrast(0.2 + 0.6 * gray), stretch_contrast(gray), atol=1e-4)
    assert np.ptp(stretch_contrast(0.9 + gray / 100)) < 0.05


def test_concurrent_runs_build_one_network_and_later_runs_reuse_it(weights_path, cache_directory):
    messages = []
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(prepare_model, [weights_path.parent] * 2, [messages.append] * 2)
    assert list(cache_directory.iterdir()) == [first] == [second]
    assert "Preparing" in messages[0]
    assert prepare_model(weights_path.parent, pytest.fail) == first


def test_a_cached_network_with_one_changed_bit_is_rebuilt(weights_path, cache_directory):
    path = prepare_model(weights_path.parent)
    expected = path.read_bytes()
    path.write_bytes(expected[:10_000_000] + bytes([expected[10_000_000] ^ 1]) + expected[10_000_001:])
    assert prepare_model(weights_path.parent).read_bytes() == expected


def test_the_download_is_pinned_and_its_failure_names_the_remedy(cache_directory, monkeypatch):
    revisions = []

    def fail_download(*arguments, revision, **options):
        revisions.append(revision)
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    with pytest.raises(ColoropsError, match="cannot download.*--model-dir"):
        prepare_model()
    assert revisions == [REVISION]


def test_missing_weights_and_weights_with_one_changed_bit_are_refused(weights_path, cache_directory, tmp_path):
    with pytest.raises(ColoropsError, match="holds no model.safetensors"):
        prepare_model(tmp_path)
    content = weights_path.read_bytes()
    (tmp_path / WEIGHTS_NAME).write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    with pytest.raises(ColoropsError, match="wrong checksum.*--model-dir"):
        prepare_model(tmp_path)
    assert not cache_directory.exists()


@pytest.mark.parametrize("caller", ["command", "library"])
def test_a_run_in_a_fresh_home_stores_no_device_identifier(weights_path, tmp_path, photo, caller):
    for name in "ab":
        save_image(tmp_path / "scans" / f"{name}.png", to_gray(photo))
    (home := tmp_path / "home").mkdir()
    # ONNX Runtime also stays quiet where it finds a CI variable, so the environment is built from nothing.
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "COLOROPS_MODEL_DIR": str(weights_path.parent)}
    program = {
        "command": "from colorops_cli import main; main()",
        "library": f"import colorops, numpy; colorops.colorize(numpy.eye(64), model_dir={str(weights_path.parent)!r})",
    }[caller]
    subprocess.run(
        [sys.executable, "-c", program, "batch-colorize", "scans"], cwd=tmp_path, env=environment, check=True
    )
    assert {path.parent.name for path in home.rglob("*") if path.is_file()} == {"colorops"}
