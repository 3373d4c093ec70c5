"""Opponent axes: matrices from RGB to one achromatic and two chromatic coordinates. Each row is one axis."""

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""The luma weights of BT.601."""
LUMA_OPPONENT_AXES = np.array([LUMA, [0.707, -0.707, 0], [0.408, 0.408, -0.816]])
"""Luma, and an orthonormal basis of the plane perpendicular to gray."""
STRETCHED_OPPONENT_AXES = np.array([[0.577, 0.577, 0.577], [1.06, 0, -1.06], [-0.61, 1.22, -0.61]], np.float32)
"""Orthogonal axes for clustering. Photographs vary little in chroma, so those two axes are scaled by 1.5."""
DIFFERENCE_OPPONENT_AXES = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, -0.5, 0], [0, -0.5, 0.5]], np.float32)
"""The channel mean, and half the differences of red and of blue from green."""
