"""The flags of the operators that run DINOv2."""

from typing import Any

from colorops.operators.parameters import parameter


def declare_model_directory() -> Any:
    description = "Holds facebook/dinov2-small, for offline use."
    return parameter(None, description, metavar="DIR", envvar="COLOROPS_MODEL_DIR")


def declare_device() -> Any:
    return parameter("cpu", "gpu needs a build of ONNX Runtime that supports yours.")


def get_result_parameters(parameters: Any) -> dict[str, Any]:
    """Return the parameters on which results depend. The weights have a pinned checksum, wherever they are."""
    return {name: value for name, value in vars(parameters).items() if name not in ("model_dir", "device")}
