"""What the report and the closing message of `pano-harmonize` say."""

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from colorops.operators.evidence import encode_overlay
from colorops.operators.protocol import Description, Details
from colorops.panorama.bands.removal import BandModel
from colorops.panorama.harmonization import PanoramaModel

_SEAM_TOLERANCE = 0.2
"""A seam counts as worse if its CIEDE2000 grew by more than this. Brightening both tiles enlarges their noise."""
_OPAQUE_STOPS = 0.5


def describe_tile(model: PanoramaModel, index: int, labels: Sequence[str]) -> Description:
    transform = model.transforms[index]
    red, green, blue = transform.correction.channel_stops
    seams = {labels[i + j - index]: seam for (i, j), seam in model.seams.items() if index in (i, j)}
    areas = np.array([seam.area_fraction for seam in seams.values()])
    before, after = (
        areas @ np.reshape([(seam.before, seam.after) for seam in seams.values()], (-1, 2)) / (areas.sum() or 1)
    )
    metrics = {
        "exposure": green,
        "red": 0 if transform.is_gray else red - green,
        "blue": 0 if transform.is_gray else blue - green,
        "contrast": transform.correction.contrast,
        "vignetting": transform.correction.vignetting_stops,
        "seam_before": before,
        "seam_after": after,
    } | ({"layer": model.layer_stops[index]} if any(model.layer_stops) else {})
    rounded = {name: round(float(value), 2) + 0.0 for name, value in metrics.items()}  # adding 0.0 removes -0.0
    worse = {label: seam for label, seam in seams.items() if seam.after > seam.before + _SEAM_TOLERANCE}
    evidence = [
        {"with": PurePath(label).name, "before": round(seam.before, 2), "after": round(seam.after, 2)}
        for label, seam in seams.items()
    ]
    notes = [
        f"its seam with {PurePath(label).name} got worse, from {seam.before:.1f} to {seam.after:.1f} (CIEDE2000)"
        for label, seam in worse.items()
    ]
    lists = {"overlaps": list(seams), "worse_seams": list(worse), "evidence": {"seams": evidence}}
    return Description({"anchor": labels[model.anchor]} | rounded | lists, notes)


def summarize_seams(results: Sequence[tuple[str, Details]]) -> list[str]:
    sentences = []
    for anchor in dict.fromkeys(details["anchor"] for _, details in results if "seam_before" in details):
        tiles = [(name, details) for name, details in results if details.get("anchor") == anchor]
        before, after = (np.mean([details[key] for _, details in tiles]) for key in ("seam_before", "seam_after"))
        layer_count = len({details.get("layer") for _, details in tiles})
        layers = f", in {layer_count} exposure layers" if layer_count > 1 else ""
        sentences.append(
            f"{len(tiles)} tiles have the look of the anchor, {anchor}{layers}. "
            f"Their seam error went from {before:.1f} to {after:.1f} (CIEDE2000)."
        )
        pairs = {
            " and ".join(sorted([name, PurePath(label).name]))
            for name, details in tiles
            for label in details.get("worse_seams", ())
        }
        if pairs:
            sentences.append(f"These seams are worse than before: {'; '.join(sorted(pairs))}.")
    return sentences


def describe_bands(model: BandModel) -> Description:
    stops = model.compute_stops()
    details = {
        "bands": round(float(np.ptp(stops.mean(int(model.is_vertical)), axis=0).max()), 2),
        "cuts": sorted(round(100 * float(np.median(cut.positions)), 1) for cut in model.cuts),
        "full_circle": model.is_circle,
    }
    if not model.has_bands:
        return Description(details)
    opacity = np.minimum(np.abs(stops).max(2) / _OPAQUE_STOPS, 1)
    return Description(details | {"evidence": {"overlay": encode_overlay("the bands that were removed", opacity)}})


def summarize_bands(results: Sequence[tuple[str, Details]]) -> list[str]:
    unchanged = [name for name, details in results if details.get("bands") == 0]
    if not unchanged:
        return []
    names = ", ".join(unchanged[:5]) + (f" and {len(unchanged) - 5} more" if len(unchanged) > 5 else "")
    return [f"No bands were removed from {names}. If you see some, give their positions to --seams."]
