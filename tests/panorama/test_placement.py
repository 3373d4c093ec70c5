import subprocess

import numpy as np
import pytest

from colorops.files.pto import read_project
from colorops.panorama.placement import Camera
from panorama.synthetic_tiles import crop_views
from support import find_program, save_image


@pytest.mark.parametrize("projection", [0, 1, 2, 3, 4, 8, 10, 20, 21])
def test_cameras_agree_with_hugin(projection, tmp_path):
    save_image(tmp_path / "a.png", crop_views(1)[0])
    project = tmp_path / "a.pto"
    project.write_text(
        'p f2 w3600 h1800 v360 n"TIFF"\n'
        f'i w300 h240 f{projection} v80 y31 p-17 r12 a0.01 b-0.03 c0.015 d6 e-4 n"a.png"\n'
    )
    points = np.random.default_rng(0).uniform(0, 1, (20, 2)) * (299, 239)
    lines = "".join(f"{x} {y}\n" for x, y in points)
    completed = subprocess.run(
        [find_program("pano_trafo"), project, "0"], input=lines, capture_output=True, text=True, check=True
    )
    degrees = (np.array(completed.stdout.split(), float).reshape(-1, 2) - (1799.5, 899.5)) / 10

    camera, coordinates = Camera(read_project(project).images[0].geometry, np.eye(3, 2)), (points + 0.5) / (300, 240)
    x, y, z = camera.to_scene(coordinates).T
    assert np.allclose(np.degrees([np.arctan2(x, z), np.arcsin(y)]).T, degrees, atol=0.02)
    assert np.allclose(camera.from_scene(camera.to_scene(coordinates)), coordinates, atol=1e-4)
