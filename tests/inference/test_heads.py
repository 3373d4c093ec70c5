import json
from pathlib import Path

import numpy as np
import pytest

from colorops.inference.sessions import HEAD_DIRECTORY, run_head

HEAD_PATHS = sorted(HEAD_DIRECTORY.glob("*.onnx"))


@pytest.mark.parametrize("name", [path.stem for path in HEAD_PATHS])
def test_onnx_runtime_reproduces_the_stored_pytorch_outputs(name):
    stored = json.loads((Path(__file__).with_name("expected") / f"{name}.json").read_text())
    rng = np.random.default_rng(0)
    inputs = {key: rng.uniform(*value["range"], value["shape"]) for key, value in stored["inputs"].items()}
    for output, expected in zip(run_head(name, **inputs), stored["outputs"], strict=True):
        actual = output.ravel()[np.linspace(0, output.size - 1, len(expected), dtype=int)]
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-3)


def test_the_heads_total_at_most_ten_megabytes():
    assert 0 < sum(path.stat().st_size for path in HEAD_PATHS) <= 10_000_000
