import os
import signal
import subprocess

import psutil
import pytest

from review.clients import Client
from support import COMMAND, run_colorops, snapshot_directory, wait_until


@pytest.fixture
def client(serve, run_graded, tmp_path):
    return serve(tmp_path / "archive/out")


def test_requests_need_the_token_the_host_and_the_origin(client, tmp_path):
    before, path = snapshot_directory(tmp_path), f"/api/{client.get_path('a.png')}"
    refused = [
        {"params": {"token": ""}},
        {"params": {"token": "é" + client.token}},
        {"headers": {"Host": "photos.example"}},
        {"headers": {"Origin": "http://photos.example"}},
        {"headers": {"Origin": "http://127.0.0.1"}},
        {"headers": {"Origin": "null"}},
    ]
    for arguments in refused:
        assert {client.send("GET", each, **arguments).status_code for each in ("/", f"{path}/after")} == {403}
        assert client.send("PUT", f"{path}/verdict", json={"verdict": "flagged"}, **arguments).status_code == 403
    assert snapshot_directory(tmp_path) == before
    assert client.send("GET", f"{path}/after", headers={"Origin": client.origin}).status_code == 200


def test_no_path_names_a_file(client, tmp_path):
    item = f"/api/{client.get_path('a.png')}"
    absolute = str(tmp_path / "archive/in/a.png").replace("/", "%2F")
    for path in ("/a.png", "/api/items/a.png/after", f"{item}/..%2Fb.png", f"{item}/references/{absolute}"):
        assert client.send("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"apply": {"parameters": {"strength": -1}}}, "strength must be at least 0"),
        ({"apply": {"parameters": {"look": 1}}}, "parameter must be"),
        ({"apply": {"files": {"look": ["../look.cube"]}}}, "apply.files"),
        ({"apply": {"reference": "../in/a.png"}}, "reference must be null"),
        ({"apply": {"strokes": [{"points": [[2, 0]], "radius": 0.1, "color": [0, 0, 0]}]}}, "points"),
        ({"match": {}}, "step must be"),
    ],
)
def test_an_invalid_edit_is_named_and_not_stored(client, tmp_path, edits, message):
    response = client.send("PUT", f"/api/{client.get_path('a.png')}/edits", json=edits)
    assert response.status_code in (400, 422) and message in response.json()["error"]
    assert not (tmp_path / "archive/out/colorops-corrections").exists()


def test_an_upload_over_the_limit_is_refused(serve, run_graded, tmp_path, monkeypatch):
    monkeypatch.setattr("colorops.review.api.MAX_UPLOAD_BYTES", 1000)
    client = serve(tmp_path / "archive/out")
    assert client.send("POST", f"/api/{client.get_path('a.png')}/references", content=bytes(1001)).status_code == 413


def test_the_command_opens_the_browser_listens_on_loopback_and_loses_nothing_when_killed(run_graded, tmp_path):
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    opener.chmod(0o755)
    arguments, environment = [COMMAND, "review", tmp_path / "archive/out"], os.environ | {"BROWSER": str(opener)}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = process.stdout.readline()
            wait_until(lambda: (tmp_path / "opened").exists() and (tmp_path / "opened").read_text() == address)
            assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
            client = Client(address.strip())
            client.put_edit("a.png", "apply", parameters={"strength": 0.5})
            assert "in use" in run_colorops(*arguments[1:], "--port", client.origin.rpartition(":")[2], status=2)
        finally:
            process.send_signal(signal.SIGKILL)
    assert [item.status for item in run_graded().items] == ["done", "skipped"]
    assert "is not a directory" in run_colorops("review", tmp_path / "missing", status=2)
