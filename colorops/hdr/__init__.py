"""Blind alignment, merging and fusion of exposure brackets."""

from colorops.hdr.alignment import Aligned, align_bracket

__all__ = ["Aligned", "align_bracket"]
