import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from colorops.errors import ColoropsError
from colorops.numerics.resize import downscale_image
from colorops.panorama.placement import Camera, CanvasRectangle
from colorops.panorama.search import find_overlaps
from colorops.panorama.stitching import layout as layout_module
from colorops.panorama.stitching.bundle_adjustment import fit_cameras
from colorops.panorama.stitching.compositing import stitch_tiles
from colorops.panorama.stitching.crop import find_largest_rectangle
from colorops.panorama.stitching.layout import create_layout
from colorops.panorama.stitching.seams import TileImage
from colorops.panorama.tile import create_tile
from colorops.pixels import to_dtype
from panorama.synthetic_tiles import build_scene, crop_views, render_circle_views, simulate_tile


def stitch_views(views, *, placements=None, overlaps=None, projection="equirectangular", crop=False):
    def read_tile(index, max_size, dtype):
        return TileImage(to_dtype(downscale_image(views[index], max_size or 10**6), dtype))

    overlaps = find_overlaps(list(map(create_tile, views))) if overlaps is None else overlaps
    sizes = np.array([view.shape[1::-1] for view in views])
    layout = create_layout(sizes, placements or [None] * len(views), overlaps, 0, projection)
    return layout, stitch_tiles(layout, range(len(views)), read_tile, np.uint8, crop=crop)


def test_bundle_adjustment_recovers_level_cameras():
    overlaps = find_overlaps(list(map(create_tile, render_circle_views(10))))
    rotations, focal_lengths = fit_cameras(np.tile((260, 200), (10, 1)), overlaps, 3)
    yaws = np.unwrap(np.arctan2(rotations[:, 0, 2], rotations[:, 2, 2]))
    assert np.allclose(focal_lengths * np.hypot(260, 200), 250, rtol=0.01)
    assert np.allclose(np.degrees(np.diff(yaws)), 36, atol=0.3)
    assert rotations[:, 1, 1].min() > 0.999


def test_crops_of_a_flat_image_reproduce_it():
    layout, panorama = stitch_views(crop_views(3))
    assert layout.scale == 1 and layout.size[0] == pytest.approx(660, abs=4) and panorama.coverage[30:-30, 3:-3].all()
    interior = panorama.pixels[40:-40, 20:-20]
    assert cv2.matchTemplate(build_scene(), interior, cv2.TM_SQDIFF).min() / interior.size < 8**2


def test_a_canvas_over_the_limit_is_downscaled(monkeypatch):
    monkeypatch.setattr(layout_module, "MAX_PIXEL_COUNT", 40_000)
    layout, panorama = stitch_views(crop_views(3))
    assert layout.scale == pytest.approx(0.48, abs=0.03) and panorama.coverage.size == pytest.approx(40_000, rel=0.05)


@pytest.mark.parametrize("zoom", [1, 2])
def test_a_pure_zoom_gives_a_flat_image(zoom):
    view = crop_views(1)[0]
    zoomed = cv2.resize(view[60 * (zoom - 1) :, 75 * (zoom - 1) :], None, fx=zoom, fy=zoom)[:240, :300]
    assert stitch_views([view, zoomed])[0].size == pytest.approx(np.multiply((300, 240), (1 + zoom) / 2), abs=5)


def test_a_cylindrical_circle_is_the_scene_and_its_ends_blend():
    views = [simulate_tile(view, -0.3 * (index % 2)) for index, view in enumerate(render_circle_views(10))]
    layout, panorama = stitch_views(views, projection="cylindrical", crop=True)
    assert layout.is_circle and panorama.coverage.all()
    assert panorama.pixels.shape[1] == pytest.approx(2 * np.pi * 250, rel=0.01)
    steps = np.abs(panorama.pixels - np.roll(panorama.pixels, 1, 1).astype(int)).mean((0, 2))
    assert steps[0] < 1.3 * steps[[-2, -1, 1, 2]].max()
    scale = panorama.pixels.shape[1] / build_scene().shape[1]
    scene = cv2.resize(np.tile(build_scene(), (1, 2, 1)), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    assert cv2.matchTemplate(scene, panorama.pixels, cv2.TM_CCOEFF_NORMED).max() > 0.95


def test_an_almost_full_circle_is_cut_at_its_gap():
    layout, panorama = stitch_views(render_circle_views(12)[2:])
    assert not layout.is_circle and panorama.coverage[:, 1:-1].any(0).all()
    assert 360 * layout.size[0] / layout.sphere[0] == pytest.approx(9 * 30 + 55, rel=0.03)


def test_a_rectilinear_panorama_has_its_width_and_a_limit():
    views = render_circle_views(10)
    width = stitch_views(views[:2], projection="rectilinear")[0].size[0]
    assert width == pytest.approx(2 * 250 * np.tan(np.radians(18 + 27.5)), rel=0.04)
    with pytest.raises(ColoropsError, match="Choose another --projection"):
        stitch_views(views[:5], projection="rectilinear")


def test_fisheye_tiles_around_a_pole_cover_it(monkeypatch):
    lens = dict.fromkeys("abcder", 0) | {"f": 3, "w": 200, "h": 200, "v": 130}
    poses = [(0, 90), (0, 0), (90, 0), (180, 0), (-90, 0)]
    cameras = [Camera(lens | {"y": yaw, "p": pitch}, np.eye(3, 2)) for yaw, pitch in poses]
    monkeypatch.setattr(layout_module, "_explains_overlaps", lambda *_: True)
    overlaps = dict.fromkeys([(0, 1), (1, 2), (2, 3), (3, 4), (1, 4)])
    layout, panorama = stitch_views([np.full((200, 200, 3), 120, np.uint8)] * 5, placements=cameras, overlaps=overlaps)
    upper_half = slice(round(layout.sphere[1]))
    assert layout.sphere[1] == pytest.approx(layout.size[0] / 4, abs=1) and panorama.coverage[upper_half].all()
    assert np.abs(panorama.pixels[upper_half].astype(int) - 120).max() <= 1


def test_compositing_is_exact_and_needs_little_memory_besides_its_result():
    scene = cv2.resize(build_scene(), (9000, 1500))
    rectangles = [CanvasRectangle((left, 0), (2000, 1500)) for left in range(0, 7001, 1400)]
    views = [scene[:, each.origin[0] :][:, :2000] for each in rectangles]
    tracemalloc.start()
    panorama = stitch_views(views, placements=rectangles, overlaps={})[1]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cv2.absdiff(panorama.pixels, scene).mean() < 0.3 and panorama.coverage.all()
    assert peak_bytes < 2.4 * scene.nbytes


@given(arrays(bool, (5, 6)).filter(np.any))
def test_the_largest_rectangle_equals_that_of_an_exhaustive_search(mask):
    left, top, right, bottom = find_largest_rectangle(mask)
    regions = [mask[y : y_end + 1, x : x_end + 1] for y, y_end, x, x_end in np.ndindex(5, 5, 6, 6)]
    assert mask[top:bottom, left:right].all()
    assert (bottom - top) * (right - left) == max(region.size for region in regions if region.all())
