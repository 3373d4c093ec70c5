"""ONNX Runtime sessions. This is the only module that imports ONNX Runtime, so that its telemetry stays off."""

import os
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from colorops.errors import ColoropsError
from colorops.validation import validate_choice

HEAD_DIRECTORY = Path(__file__).with_name("heads")
"""The trained networks that ship with the package; `docs/models.md` describes them."""
GPU_PROVIDERS = tuple(f"{name}ExecutionProvider" for name in ("CUDA", "MIGraphX", "Dml", "CoreML"))

Device = Literal["cpu", "gpu"]
_CPU_PROVIDERS = ("CPUExecutionProvider",)
_providers: ContextVar[tuple[str, ...]] = ContextVar("providers", default=_CPU_PROVIDERS)


def select_device(device: Device) -> None:
    """Run this thread's networks on `device` from now on. What a GPU does not support stays on the CPU."""
    is_gpu = validate_choice("device", device, ("cpu", "gpu")) == "gpu"
    _providers.set((_find_gpu_provider(), *_CPU_PROVIDERS) if is_gpu else _CPU_PROVIDERS)


def run_network(path: Path, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run the ONNX file `path` on as many threads as OpenCV uses, and return its outputs in order."""
    return list(_load_session(path, cv2.getNumThreads(), _providers.get()).run(None, inputs))


def run_head(name: str, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run a packaged network on one sample. Inputs and outputs have no batch axis."""
    batch = {key: np.ascontiguousarray(value, np.float32)[None] for key, value in inputs.items()}
    return [output[0] for output in run_network(HEAD_DIRECTORY / f"{name}.onnx", **batch)]


def _find_gpu_provider() -> str:
    available = _import_runtime().get_available_providers()
    if provider := next((name for name in GPU_PROVIDERS if name in available), None):
        return provider
    raise ColoropsError(
        "device is 'gpu', but the installed ONNX Runtime supports none. Replace onnxruntime with onnxruntime-gpu or "
        "onnxruntime-directml, or use the device 'cpu'"
    )


def _import_runtime() -> Any:
    # ONNX Runtime stores a device identifier and starts its uploader on import; its API call would come too late.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for the Windows builds that ignore the variable
    return onnxruntime


@lru_cache(12)
def _load_session(path: Path, thread_count: int, providers: tuple[str, ...]) -> Any:
    onnxruntime = _import_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would starve other workers
    try:
        return onnxruntime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no other base class
        raise ColoropsError(f"cannot load the model {path}. Pass the path that prepare_model() returns") from error
