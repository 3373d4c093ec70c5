"""Colorization of black-and-white images, with or without color references. Arrays in, arrays out."""

import sys
import types

from colorops.colorize.analysis import METHODS, PROXY_SIZE, Reference, ScanAnalysis, analyse_reference, analyse_scan
from colorops.colorize.colorization import Colorization, render
from colorops.colorize.pipeline import colorize, estimate
from colorops.inference.weights import prepare_model

__all__ = [
    "METHODS",
    "PROXY_SIZE",
    "Colorization",
    "Reference",
    "ScanAnalysis",
    "analyse_reference",
    "analyse_scan",
    "colorize",
    "estimate",
    "prepare_model",
    "render",
]


class _CallableModule(types.ModuleType):
    """Lets `colorops.colorize(scan, ...)` call the function that has this package's name."""

    __call__ = staticmethod(colorize)


sys.modules[__name__].__class__ = _CallableModule
