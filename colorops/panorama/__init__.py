"""Photometric harmonization and stitching of panorama tiles."""

from colorops.panorama.bands.removal import remove_bands
from colorops.panorama.harmonization import harmonize

__all__ = ["harmonize", "remove_bands"]
