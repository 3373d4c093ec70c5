import contextvars

import numpy as np
import pytest

from colorops import UsageError, restore_files
from colorops.inference import sessions
from support import save_image


def test_a_missing_gpu_stops_the_call(tmp_path, monkeypatch, photo):
    monkeypatch.setattr(sessions._import_runtime(), "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(UsageError, match="onnxruntime-gpu"):
        restore_files(save_image(tmp_path / "a.png", photo), device="gpu")


def test_the_gpus_provider_is_requested_before_the_cpus(monkeypatch):
    runtime, requested = sessions._import_runtime(), []
    create_session = runtime.InferenceSession

    def record_providers(path, options, providers):
        requested.append(providers)
        return create_session(path, options, providers=providers[1:])

    def run_on_gpu():
        sessions.select_device("gpu")
        sessions.run_head("negative-detector", tokens=np.zeros((2, 2, 384)))

    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CPUExecutionProvider", "DmlExecutionProvider"])
    monkeypatch.setattr(runtime, "InferenceSession", record_providers)
    contextvars.copy_context().run(run_on_gpu)
    assert requested == [("DmlExecutionProvider", "CPUExecutionProvider")]
