"""Robust colour transfer: the look that gives one image the colours of another."""

from colorops.transfer.distribution import fit_distribution_look
from colorops.transfer.fit import Fit
from colorops.transfer.matching import MODELS, estimate_look, fit_look, match

__all__ = ["MODELS", "Fit", "estimate_look", "fit_distribution_look", "fit_look", "match"]
