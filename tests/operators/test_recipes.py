import re
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
import tifffile

from colorops import Look, Options, Step, UsageError, align_files, harmonize_files, read_image, run_recipe, write_look
from colorops.batch import tasks
from colorops.color.space import ADOBE_RGB
from dng import photo_to_radiance, render_camera_jpeg, write_dng
from hdr.make import create_radiance, simulate_frame
from panorama.synthetic_tiles import crop_views, simulate_auto_mode
from support import (
    PROJECT_ROOT,
    compute_colorfulness,
    compute_mean_difference,
    get_statuses,
    grade_image,
    load_image,
    run_colorops,
    save_image,
    to_gray,
    write_grade_look,
)

APPLY_STEP = '[[step]]\noperator = "apply"\nlook = "film.cube"\n'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    save_image(Path("in/a.png"), photo)
    Path("recipes").mkdir()
    write_grade_look(Path("recipes/film.cube"))


def write_recipe(text, name="web.toml"):
    Path("recipes", name).write_text(text)
    return Path("recipes", name)


def test_the_manuals_recipe_runs_and_resumes(photo):
    recipe = write_recipe(re.search(r"```toml\n(.*?)```", (PROJECT_ROOT / "docs/recipes.md").read_text(), re.S)[1])
    save_image(Path("scans/a.png"), to_gray(photo))
    save_image(Path("recipes/album/ref.jpg"), photo[:, ::-1])
    arguments = ["run", recipe, "scans", "--max-size", 150, "--review", "review.html"]
    assert "1 done. Results are in scans-web" in run_colorops(*arguments)
    result = load_image("scans-web/a.jpg")
    assert result.shape == (100, 150, 3) and compute_colorfulness(result) > 30
    assert b"Colorized" in Path("scans-web/a.jpg").read_bytes() and "Confidence" in Path("review.html").read_text()
    assert "1 skipped" in run_colorops(*arguments)


def test_steps_share_one_decode_and_never_round_to_8_bits(photo, monkeypatch):
    write_look("darken.cube", Look.sample(lambda rgb: rgb / 16))
    Path("brighten.cube").write_text("LUT_1D_SIZE 17\n0 0 0\n" + "1 1 1\n" * 16)
    decoded, decode_image = [], tasks.decode_image
    monkeypatch.setattr(tasks, "decode_image", lambda *arguments: decoded.append(1) or decode_image(*arguments))
    (item,) = run_recipe([Step("apply", look="darken.cube"), Step("apply", look="brighten.cube")], "in").items
    assert np.abs(load_image(item.output).astype(int) - photo).max() <= 1 and len(decoded) == 1
    assert [step["look"] for step in item.details["steps"]] == ["darken.cube", "brighten.cube"]


def test_a_later_step_is_fitted_to_the_result_of_the_earlier_one(photo):
    steps = [Step("apply", look="recipes/film.cube"), Step("match", to="in/a.png", save_look="undo.cube")]
    report = run_recipe(steps, "in")
    assert report.ok and compute_mean_difference(load_image(report.items[0].output), photo) < 1
    assert run_recipe([Step("apply", look="undo.cube")], save_image(Path("graded.png"), grade_image(photo))).ok
    assert compute_mean_difference(load_image("apply/graded.png"), photo) < 1


def test_editing_a_recipe_redoes_its_results_and_another_recipe_keeps_them():
    options = Options(out="out")
    assert get_statuses(run_recipe(write_recipe(APPLY_STEP), "in", options=options)) == ["done"]
    assert get_statuses(run_recipe(write_recipe("# a comment\n" + APPLY_STEP), "in", options=options)) == ["skipped"]
    assert get_statuses(run_recipe(write_recipe(APPLY_STEP * 2), "in", options=options)) == ["done"]
    assert "another command" in run_recipe(write_recipe(APPLY_STEP, "print.toml"), "in", options=options).items[0].error


def test_options_override_the_output_table():
    recipe = write_recipe(APPLY_STEP + '[output]\nformat = "tif"\ndepth = 16\nprofile = "adobe-rgb"\nmax-size = 90\n')
    result = run_recipe(recipe, "in").items[0].output
    assert tifffile.imread(result).dtype == np.uint16 and read_image(result).space.is_equivalent(ADOBE_RGB)
    for options in (Options(format="jpg", max_size=30), Options(out="named.jpg", max_size=30)):
        image = read_image(run_recipe(recipe, "in", options=options).items[0].output)
        assert (image.format.name, image.pixels.shape[1]) == ("JPEG", 30) and image.space.is_equivalent(ADOBE_RGB)


def test_a_look_follows_a_fused_bracket_but_not_its_radiance(photo):
    for index, stops in enumerate((0, -2, 2)):
        save_image(
            Path(f"frames/{index}.png"), simulate_frame(create_radiance(photo), stops, np.random.default_rng(index))
        )
    align_files("frames", fuse="plain.png", merge="plain.exr")
    recipe = write_recipe('[[step]]\noperator = "hdr-align"\nfuse = "f.png"\nmerge = "m.exr"\n' + APPLY_STEP)
    assert run_recipe(recipe, "frames").ok
    assert compute_mean_difference(load_image("recipes/f.png"), grade_image(load_image("plain.png"))) < 0.6
    assert (
        compute_mean_difference(load_image("frames-web/1.png"), grade_image(load_image("frames-aligned/1.png"))) < 0.6
    )
    assert Path("recipes/m.exr").read_bytes() == Path("plain.exr").read_bytes()

    assert run_recipe(recipe, "frames", options=Options(max_size=60, profile="adobe-rgb")).ok
    radiance = OpenEXR.File("recipes/m.exr")
    assert radiance.channels()["RGB"].pixels.shape == (40, 60, 3)
    assert radiance.header()["chromaticities"][2:4] == pytest.approx((0.21, 0.71), abs=1e-3)


def test_a_look_follows_a_stitched_panorama():
    for index, tile in enumerate(simulate_auto_mode(crop_views(3))):
        save_image(Path(f"tiles/{index}.png"), tile)
    harmonize_files("tiles", anchor="0.png", stitch="plain.png")
    recipe = write_recipe('[[step]]\noperator = "pano-harmonize"\nanchor = "0.png"\nstitch = "p.png"\n' + APPLY_STEP)
    assert run_recipe(recipe, "tiles").ok
    assert compute_mean_difference(load_image("recipes/p.png"), grade_image(load_image("plain.png"))) < 0.6


def test_a_look_follows_a_raw_rendering(photos):
    radiance = photo_to_radiance(photos["coffee"])
    write_dng(Path("a.dng"), radiance, [render_camera_jpeg(radiance)])
    paths = [
        run_recipe(steps, "a.dng", options=Options(format="png", depth=8)).items[0].output
        for steps in ([Step("raw-match")], [Step("raw-match"), Step("apply", look="recipes/film.cube")])
    ]
    assert compute_mean_difference(load_image(paths[1]), grade_image(load_image(paths[0]))) < 0.6


def test_a_recipe_as_windows_saves_it(photo):
    text = APPLY_STEP.replace('"film.cube"', "'..\\recipes\\film.cube'").replace('"apply"', '"Apply"')
    Path("recipes/web.toml").write_text(text, "utf-8-sig", newline="\r\n")
    result = run_recipe("recipes/web.toml", "in").items[0].output
    assert compute_mean_difference(load_image(result), grade_image(photo)) < 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[step]]\noperator = "aply"', "step 2: operator must be one of .* nearest valid name is 'apply'"),
        ('[[step]]\noperater = "apply"', "step 2: it has no key 'operator', got 'operater'"),
        (APPLY_STEP + "strenght = 1", r"step 2 \(apply\): apply has no key 'strenght'.* name is 'strength'"),
        (APPLY_STEP + "strength = nan", r"step 2 \(apply\): strength must be a finite number, got nan"),
        (APPLY_STEP + 'strength = "half"', r"step 2 \(apply\): strength must be a finite number, got 'half'"),
        ('[[step]]\noperator = "apply"', r"step 2 \(apply\): apply needs a value for 'look'"),
        (APPLY_STEP.replace("film", "absent"), r"step 2 \(apply\), key 'look': .*absent.cube is not a file"),
        (APPLY_STEP.replace("film.cube", "web.toml"), r"step 2 \(apply\), key 'look': .*line 1"),
        ('[[step]]\noperator = "match"\nto = "a"\nmodel = "papr"', "step 2 .* nearest valid name is 'paper'"),
        ('[[step]]\noperator = "hdr-align"\ncrop = "yes"', "step 2 .* crop must be of the type bool, got 'yes'"),
        ('[[step]]\noperator = "raw-match"', "step 2 .* must be the first step"),
        ('[[step]]\noperator = "hdr-align"\n' * 2, "step 3 .* only one step may work on groups"),
        ("[output]\nmaxsize = 3", r"\[output\]: there is no key 'maxsize'.* name is 'max-size'"),
        ('[output]\nprofile = "srbg"', r"\[output\]: profile .* name is 'srgb'"),
        ("[output]\nquality = 0", r"\[output\]: quality must be between 1 and 100, got 0"),
        ("[outptu]", "no key 'outptu'.* name is 'output'"),
        ("look = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_before_any_work(text, message):
    with pytest.raises(UsageError, match=f"web.toml: .*{message}"):
        run_recipe(write_recipe(APPLY_STEP + text), "in")
    assert not Path("in-web").exists()
