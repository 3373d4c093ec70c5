import cv2
import matplotlib.cbook
import numpy as np
import pytest
import skimage.data
from PIL import Image
from skimage.color import deltaE_ciede2000, lab2rgb, rgb2lab

from colorops.colorize import METHODS, prepare_model
from colorops.numerics.resize import downscale_image
from colorops.pixels import to_dtype


@pytest.fixture(scope="session")
def model():
    return prepare_model()


@pytest.fixture(scope="session", params=METHODS)
def method_arguments(request):
    """The `method` and `model` arguments of each method."""
    return {"method": request.param, "model": request.getfixturevalue("model") if request.param == "semantic" else None}


@pytest.fixture(scope="session")
def small_photos(photos):
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:  # U.S. Navy, public domain
        portrait = np.asarray(Image.open(file))
    left, right, _ = skimage.data.stereo_motorcycle()
    photos = photos | {"portrait": portrait, "motorcycle": left, "motorcycle_right": right}
    return {name: downscale_image(photo, 300) for name, photo in photos.items()}


@pytest.fixture(scope="session")
def to_lightness():
    """Reduces a photograph to its lightness."""
    return lambda photo: to_dtype(lab2rgb(rgb2lab(photo) * (1, 0, 0))[..., 1], np.uint8)


@pytest.fixture(scope="session")
def compute_delta_e():
    return lambda first, second: deltaE_ciede2000(rgb2lab(first), rgb2lab(second)).mean()


@pytest.fixture(scope="session")
def age_print():
    """Turns a gray image into a faded, grainy, sepia print with a paper border 12 pixels wide."""

    def age(image):
        faded = 0.2 + 0.6 * image / 255 + np.random.default_rng(0).normal(0, 0.015, image.shape)
        return to_dtype(np.pad(faded, 12, constant_values=0.93)[..., None] * (1, 0.92, 0.78), np.uint8)

    return age


@pytest.fixture(scope="session")
def compress_jpeg():
    def save(image, quality=90):
        encoded = cv2.imencode(
            ".jpg", image[..., ::-1] if image.ndim == 3 else image, [cv2.IMWRITE_JPEG_QUALITY, quality]
        )
        return cv2.imdecode(encoded[1], cv2.IMREAD_COLOR_RGB if image.ndim == 3 else cv2.IMREAD_GRAYSCALE)

    return save
