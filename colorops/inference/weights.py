"""Obtaining the pinned DINOv2 weights, and caching the ONNX network that is built from them."""

import hashlib
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import platformdirs

from colorops.atomic import write_atomically
from colorops.errors import ColoropsError

REPOSITORY, WEIGHTS_NAME = "facebook/dinov2-small", "model.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
NETWORK_PREFIX = "dinov2-small-v2-"
"""A cached network's name is this and its own SHA-256. Raise the version when `dinov2.py` changes the graph."""

_REMEDY = f"Pass --model-dir with a directory that holds {WEIGHTS_NAME} of {REPOSITORY}"


class ModelUnavailableError(ColoropsError):
    """The weights cannot be obtained or cached. Callers may name a method that needs no model."""


def prepare_model(directory: str | os.PathLike[str] | None = None, notify: Callable[[str], None] | None = None) -> Path:
    """Return the path of the cached DINOv2 network, building it on first use or if its checksum is wrong.

    Parameters
    ----------
    directory : holds `model.safetensors` of facebook/dinov2-small. By default it is fetched from the Hugging Face hub.
    notify : is called with a message before each slow step.

    Raises
    ------
    ColoropsError
        If the weights cannot be obtained, or differ from the pinned revision.
    """
    weights_path = None if directory is None else Path(directory) / WEIGHTS_NAME
    if weights_path and not weights_path.is_file():
        raise ModelUnavailableError(f"{directory} holds no {WEIGHTS_NAME}. {_REMEDY}")
    cache_directory = Path(platformdirs.user_cache_dir("colorops"))
    for path in sorted(cache_directory.glob(f"{NETWORK_PREFIX}*.onnx")):
        if path.stem == NETWORK_PREFIX + _hash_file(path):
            return path

    from colorops.inference.dinov2 import build_network

    notify = notify or (lambda message: None)
    weights_path = weights_path or _download_weights(notify)
    if _hash_file(weights_path) != WEIGHTS_SHA256:
        raise ModelUnavailableError(
            f"{weights_path} has the wrong checksum: it is damaged, or not revision {REVISION[:8]}. {_REMEDY}"
        )
    notify(f"Preparing the model in {cache_directory}; later runs reuse it.")
    network = build_network(weights_path)
    path = cache_directory / f"{NETWORK_PREFIX}{hashlib.sha256(network).hexdigest()}.onnx"
    try:
        with write_atomically(path) as file:
            file.write(network)
    except OSError as error:
        message = f"cannot cache the model in {cache_directory} ({error.strerror}). Make that directory writable"
        raise ModelUnavailableError(message) from error
    return path


def _download_weights(notify: Callable[[str], None]) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the client reads it on import
    from huggingface_hub import hf_hub_download

    notify(f"Fetching {REPOSITORY} (88 MB) from the Hugging Face hub.")
    try:
        path = Path(hf_hub_download(REPOSITORY, WEIGHTS_NAME, revision=REVISION, token=False))
        if _hash_file(path) != WEIGHTS_SHA256:  # the hub's own cache holds a damaged copy
            path = Path(hf_hub_download(REPOSITORY, WEIGHTS_NAME, revision=REVISION, token=False, force_download=True))
    except Exception as error:  # the hub lets through the errors of whichever HTTP client it uses
        raise ModelUnavailableError(f"cannot download {REPOSITORY} ({type(error).__name__}). {_REMEDY}") from error
    return path


def _hash_file(path: Path) -> str:
    status = path.stat()
    return _hash_file_version(path, status.st_size, status.st_mtime_ns)


@lru_cache(4)
def _hash_file_version(path: Path, size: int, modification_time: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
