"""Finding the prints on a flatbed scan or an album page, and extracting them. Arrays in, arrays out."""

from colorops.split.detection import PROXY_SIZE, Layout, find_prints
from colorops.split.rectangle import Rectangle, extract_rectangle
from colorops.split.sides import Print

__all__ = ["PROXY_SIZE", "Layout", "Print", "Rectangle", "extract_rectangle", "find_prints"]
