import numpy as np
import pytest

from hdr.make import create_radiance


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def radiance(photos):
    return create_radiance(photos["coffee"])
