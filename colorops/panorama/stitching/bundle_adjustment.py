"""Bundle adjustment of a rotating pinhole camera to the overlaps of a panorama."""

import numpy as np
from scipy.optimize import least_squares
from scipy.sparse import lil_array
from scipy.spatial.transform import Rotation

from colorops.errors import ColoropsError
from colorops.numerics.graph import solve_node_values
from colorops.panorama.overlap import Overlaps

_POINTS_PER_OVERLAP = 24
# In tile diagonals. Scans of a flat original select the long end, where the sphere is nearly a plane.
_FOCAL_LENGTHS = np.geomspace(0.25, 30, 40)
MAX_REPROJECTION_ERROR = 0.015


def fit_cameras(sizes: np.ndarray, overlaps: Overlaps, anchor: int) -> tuple[np.ndarray, np.ndarray]:
    """For (n, 2) widths and heights, return (n, 3, 3) rotations into a level scene and focal lengths in diagonals."""
    extents = sizes / np.hypot(*sizes.T)[:, None]
    pairs = np.array(list(overlaps))
    coordinates = [
        overlap.coordinates[:, np.linspace(0, overlap.coordinates.shape[1] - 1, _POINTS_PER_OVERLAP).astype(int)]
        for overlap in overlaps.values()
    ]
    points = (np.array(coordinates) - 0.5) * extents[pairs][:, :, None]
    zooms = np.exp(solve_node_values(len(sizes), overlaps, np.subtract(*np.log(points.var(2).sum(-1)).T) / 2))

    def compute_rays(focal_lengths: np.ndarray) -> np.ndarray:
        depths = np.broadcast_to(focal_lengths[pairs][..., None, None], (*points.shape[:3], 1))
        directions = np.concatenate([points, depths], -1)
        return directions / np.linalg.norm(directions, axis=-1, keepdims=True)

    def fit_pair_rotations(focal_length: float) -> tuple[float, np.ndarray]:
        """Return the mean error, and each pair's rotation from its second camera to its first (Kabsch algorithm)."""
        first, second = compute_rays(focal_length * zooms).swapaxes(0, 1)
        u, _, vt = np.linalg.svd(first.mT @ second)
        u[..., 2] *= np.linalg.det(u @ vt)[:, None]
        return focal_length * np.linalg.norm(first - second @ (u @ vt).mT, axis=-1).mean(), u @ vt

    # If the camera hardly rotated, the focal length is undetermined, and a longer one distorts the result less.
    focal_length = min(_FOCAL_LENGTHS, key=lambda candidate: fit_pair_rotations(candidate)[0] + 1e-4 / candidate)
    areas = [overlap.area_fraction for overlap in overlaps.values()]
    initial_rotations = _propagate_rotations(pairs, fit_pair_rotations(focal_length)[1], areas, anchor)

    def unpack_cameras(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parameters are a shared log zoom, then a rotation vector and a log zoom for each tile."""
        per_tile = parameters[1:].reshape(-1, 4)
        rotations = initial_rotations @ Rotation.from_rotvec(per_tile[:, :3] / focal_length).as_matrix()
        return rotations, focal_length * zooms * np.exp(parameters[0] + per_tile[:, 3])

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        rotations, focal_lengths = unpack_cameras(parameters)
        first, second = (compute_rays(focal_lengths) @ rotations[pairs].mT).swapaxes(0, 1)
        return (first - second) * np.sqrt(focal_lengths[pairs].prod(1))[:, None, None]

    parameter_count = 1 + 4 * len(sizes)
    sparsity = lil_array((len(pairs), parameter_count))
    for row, pair in enumerate(pairs):
        sparsity[row, [0, *(1 + 4 * pair[:, None] + np.arange(4)).ravel()]] = 1
    solution = least_squares(
        lambda parameters: compute_residuals(parameters).ravel(),
        np.zeros(parameter_count),
        jac_sparsity=sparsity.tocsr()[np.repeat(np.arange(len(pairs)), 3 * _POINTS_PER_OVERLAP)],
        loss="soft_l1",
        f_scale=0.003,
        max_nfev=40,
    ).x
    if (error := np.median(np.linalg.norm(compute_residuals(solution), axis=-1))) > MAX_REPROJECTION_ERROR:
        raise ColoropsError(
            f"the tiles do not fit a rotating camera with a rectilinear lens: the median error is {error:.1%} of the "
            f"diagonal, and the maximum is {MAX_REPROJECTION_ERROR:.1%}. Stitch the corrected tiles in Hugin"
        )
    rotations, focal_lengths = unpack_cameras(solution)
    return _compute_horizon_rotation(rotations, anchor) @ rotations, focal_lengths


def _propagate_rotations(pairs: np.ndarray, pair_rotations: np.ndarray, areas: list[float], anchor: int) -> np.ndarray:
    """Compose rotations from the anchor along the spanning tree of the largest overlaps (Prim's algorithm)."""
    rotations, order = {anchor: np.eye(3)}, np.argsort(areas)[::-1]
    for _ in range(pairs.max()):
        edge = next(edge for edge in order if (pairs[edge, 0] in rotations) != (pairs[edge, 1] in rotations))
        (i, j), rotation = pairs[edge], pair_rotations[edge]
        rotations |= {j: rotations[i] @ rotation} if i in rotations else {i: rotations[j] @ rotation.T}
    return np.array([rotations[index] for index in range(len(rotations))])


def _compute_horizon_rotation(rotations: np.ndarray, anchor: int) -> np.ndarray:
    """Return the rotation that levels the horizon (wave correction). It assumes that the cameras have little roll."""
    x, y, forward = (rotations[..., axis] for axis in range(3))
    horizontal = np.where((np.abs(x @ y[anchor]) < np.abs(y @ y[anchor]))[:, None], x, y)
    down = np.linalg.eigh(horizontal.T @ horizontal + 0.02 * forward.T @ forward)[1][:, 0]
    down *= np.sign(down @ y[anchor]) or 1
    right = np.cross(down, forward.mean(0) + 0.01 * forward[anchor])
    right /= np.linalg.norm(right)
    return np.array([right, down, np.cross(right, down)])
