"""Removal of the bands from a finished panorama, whose tiles are not available."""
