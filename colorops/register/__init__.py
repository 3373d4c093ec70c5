"""Finding what corresponds between pictures, whatever their exposure and colour."""

from colorops.register.pairing import PROXY_SIZE, Pair, pair_up

__all__ = ["PROXY_SIZE", "Pair", "pair_up"]
