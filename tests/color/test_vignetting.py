import numpy as np

from colorops.color.vignetting import CameraFrame


def test_the_first_term_is_the_squared_radius_and_the_others_vanish_in_corners():
    basis = CameraFrame(4 / 3).compute_vignetting_basis(np.array([[0.5, 0.5], [0, 1], [1, 0.5], [0.5, 0]]))
    assert np.allclose(basis[:, 0], [0, 1, (4 / 5) ** 2, (3 / 5) ** 2])
    assert np.allclose(basis[:2, 1:], 0)


def test_shading_terms_peak_at_their_grid_nodes_in_row_order():
    basis = CameraFrame(1.5).compute_shading_basis(np.array([[0.0, 0], [1, 0], [0.5, 1]]), 3, 0.5)
    assert basis.argmax(1).tolist() == [0, 2, 7] and np.allclose(basis.max(1), 1)
