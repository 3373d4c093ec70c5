"""Running neural networks: the pinned DINOv2 backbone, and the small heads that ship with the package."""
