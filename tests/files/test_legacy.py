import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from colorops.color.space import ADOBE_RGB
from colorops.errors import ColoropsError
from colorops.files.formats import TIFF
from colorops.files.read import read_image, read_pixel_count
from colorops.pixels import to_float, to_rgb
from support import run_colorops, to_gray

MODES = {"bmp": "1 L P RGB", "gif": "L P", "ppm": "1 L RGB", "jp2": "L LA RGB RGBA", "j2k": "RGB"}


def encode_netpbm(samples, max_value):
    header = f"P{5 + (samples.ndim == 3)}\n# SANE data follows\n{samples.shape[1]} {samples.shape[0]}\n{max_value}\n"
    return header.encode() + samples.astype(">u2").tobytes()


def encode_jpeg2000(samples, max_value):
    return bytes(
        imagecodecs.jpeg2k_encode(samples, bitspersample=max_value.bit_length(), codecformat="jp2", reversible=True)
    )


@pytest.mark.parametrize("suffix, mode", [(suffix, mode) for suffix in MODES for mode in MODES[suffix].split()])
def test_an_image_is_read_as_it_was_saved(photo, tmp_path, suffix, mode):
    image = Image.fromarray(np.dstack([photo, photo[::-1, :, 0]]) if "A" in mode else photo).convert(mode)
    image.save(path := tmp_path / f"scan.{suffix}")
    result = read_image(path)
    np.testing.assert_array_equal(to_rgb(result.pixels), image.convert("RGB"))
    np.testing.assert_equal(result.alpha, photo[::-1, :, 0] if "A" in mode else None)
    assert read_pixel_count(path) == photo[..., 0].size


@pytest.mark.parametrize("encode", [encode_netpbm, encode_jpeg2000])
@pytest.mark.parametrize("max_value", [4095, 65535])
@pytest.mark.parametrize("convert", [np.asarray, to_gray])
def test_deep_samples_keep_their_precision_and_brightness(photo, tmp_path, encode, max_value, convert):
    samples = np.uint16(to_float(convert(photo)) ** 1.1 * max_value)
    (tmp_path / "scan").write_bytes(encode(samples, max_value))
    result = read_image(tmp_path / "scan")
    assert result.depth == 16 and not result.notes
    np.testing.assert_allclose(to_float(result.pixels), samples / max_value, atol=2e-5)
    (tmp_path / "scan").write_bytes(encode(samples, max_value)[:-5000])
    with pytest.raises(ColoropsError, match="damaged"):
        read_image(tmp_path / "scan")


def test_a_jpeg_2000_keeps_its_profile(photo, tmp_path):
    data = encode_jpeg2000(photo, 255)
    header, color_offset = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    boxes = data[header + 4 : color_offset] + struct.pack(">I7s", 11 + len(ADOBE_RGB.icc), b"colr\2") + ADOBE_RGB.icc
    (tmp_path / "a.jp2").write_bytes(
        data[:header] + struct.pack(">I", 4 + len(boxes)) + boxes + data[color_offset + 15 :]
    )
    result = read_image(tmp_path / "a.jp2")
    assert result.space.is_equivalent(ADOBE_RGB)
    np.testing.assert_array_equal(result.pixels, photo)


@pytest.mark.parametrize("mode", ["YCbCr", "CMYK"])
def test_other_color_models_of_jpeg_2000_look_the_same(photo, tmp_path, mode):
    Image.fromarray(photo).convert(mode).save(tmp_path / "a.jp2")
    assert np.abs(read_image(tmp_path / "a.jp2").pixels.astype(int) - photo).mean() < 2


@pytest.mark.parametrize("suffix", MODES)
@pytest.mark.parametrize("fraction", [0.0005, 0.6])
def test_a_truncated_file_is_refused(photo, tmp_path, suffix, fraction):
    Image.fromarray(photo).save(path := tmp_path / f"scan.{suffix}")
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(ColoropsError, match="damaged"):
        read_image(path)


def test_results_are_tiffs_with_the_resolution_of_the_scan(photo, tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(photo).save(tmp_path / "target.png")
    for name in ("a.BMP", "b.jp2"):
        Image.fromarray(photo).save(tmp_path / "in" / name, dpi=(600, 600))
    run_colorops("match", "in", "--to", "target.png", "-o", "out", cwd=tmp_path)
    first, second = (read_image(tmp_path / "out" / name) for name in ("a.tif", "b.tif"))
    assert first.format is second.format is TIFF and first.metadata.resolution == (600, 600)
    assert np.abs(second.pixels.astype(int) - photo).max() <= 1
