"""Stitching: the layout of the tiles on a canvas, the seams at a low resolution, and compositing at full size."""
