"""Batch colour toolkit for photographers and archivists. Each name is imported on first use."""

import lazy_loader

# __init__.pyi lists the names, for this loader and for type checkers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
