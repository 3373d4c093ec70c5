"""A simulated handheld camera. `python -m hdr.make`, in the parent directory, regenerates the frames."""

import cv2
import numpy as np
import skimage.data

from make_samples import save_sample

_FULL_WELL_ELECTRONS = 9000


def create_radiance(photo: np.ndarray) -> np.ndarray:
    """Return linear radiance with a median of 0.15, in which the highlights of `photo` are expanded."""
    linear = (photo.astype(np.float32) / 255) ** 2.2
    radiance = cv2.GaussianBlur((linear + 0.002) / (1.08 - linear), (0, 0), 0.7)
    return radiance * np.float32(0.15 / np.median(radiance))


def apply_camera_curve(radiance: np.ndarray) -> np.ndarray:
    """Apply a response with a toe, steep mid-tones and a long shoulder."""
    radiance = np.clip(radiance, 0, 1)
    linear = 0.2 * radiance + 0.8 * 1.1 * radiance**1.7 / (radiance**1.7 + 0.1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def sample_camera_shake(shape: tuple[int, ...], rng: np.random.Generator, max_degrees: float = 1.0) -> np.ndarray:
    """Return the homography of a small random rotation and zoom of the camera."""
    height, width = shape[:2]
    intrinsics = np.array([[width, 0, (width - 1) / 2], [0, width, (height - 1) / 2], [0, 0, 1]])
    rotation = cv2.Rodrigues(np.radians(rng.uniform(-max_degrees, max_degrees, 3)))[0]
    return intrinsics @ rotation @ np.diag([1, 1, rng.uniform(0.995, 1.005)]) @ np.linalg.inv(intrinsics)


def simulate_sensor(
    radiance: np.ndarray, stops: float, rng: np.random.Generator, homography: np.ndarray | None = None
) -> np.ndarray:
    """Return the linear sensor values of one exposure, with photon noise."""
    if homography is not None:
        log_radiance = np.log(radiance)
        radiance = np.exp(
            cv2.warpPerspective(
                log_radiance, homography, log_radiance.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
            )
        )
    return rng.poisson(radiance * 2.0**stops * _FULL_WELL_ELECTRONS) / _FULL_WELL_ELECTRONS


def simulate_frame(
    radiance: np.ndarray, stops: float, rng: np.random.Generator, homography: np.ndarray | None = None
) -> np.ndarray:
    return np.rint(255 * apply_camera_curve(simulate_sensor(radiance, stops, rng, homography))).astype(np.uint8)


def draw_ball(radiance: np.ndarray, x: int, y: int, radius: int = 30) -> np.ndarray:
    return cv2.circle(radiance.copy(), (x, y), radius, (0.02, 0.1, 0.3), -1, cv2.LINE_AA)


if __name__ == "__main__":
    rng, radiance = np.random.default_rng(0), create_radiance(skimage.data.coffee())
    for name, stops, x in (("a", 0, 90), ("b", -2.5, 150), ("c", 2, 210)):
        homography = sample_camera_shake(radiance.shape, rng) if stops else None
        save_sample(f"hdr/frames/{name}.jpg", simulate_frame(draw_ball(radiance, x, 330), stops, rng, homography))
