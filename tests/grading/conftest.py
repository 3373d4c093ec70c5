import matplotlib.cbook
import numpy as np
import pytest
import skimage.data
from PIL import Image
from skimage.color import deltaE_ciede2000, rgb2lab

from colorops.numerics.resize import downscale_image
from colorops.pixels import to_float


@pytest.fixture(scope="session")
def scenes(photos):
    """Small float photographs."""
    with matplotlib.cbook.get_sample_data("grace_hopper.jpg") as file:  # U.S. Navy, public domain
        portrait = np.asarray(Image.open(file))
    photos = photos | {"portrait": portrait, "motorcycle": skimage.data.stereo_motorcycle()[0]}
    return {name: to_float(downscale_image(photo, 300)) for name, photo in photos.items()}


@pytest.fixture(scope="session")
def compute_delta_e():
    return lambda *images: deltaE_ciede2000(*(rgb2lab(to_float(image)[::2, ::2]) for image in images)).mean()


@pytest.fixture(scope="session")
def fade():
    """A slide whose cyan dye has faded most, on a stained base."""
    return lambda rgb: (0.05 + 0.95 * rgb) ** np.float32([0.4, 0.75, 0.65]) * np.float32([0.97, 0.9, 0.8])


@pytest.fixture(scope="session")
def to_negative():
    """A color negative with an orange mask, as encoded transmittance."""
    return lambda rgb: np.float32([0.9, 0.6, 0.42]) * (0.12 / (rgb + 0.12)) ** np.float32([0.5, 0.58, 0.64])
