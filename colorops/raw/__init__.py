"""The look of a camera's JPEG, fitted to the neutral rendering of its RAW file."""

from colorops.raw.development import Development, fit_camera_look, fit_development, raw_match

__all__ = ["Development", "fit_camera_look", "fit_development", "raw_match"]
