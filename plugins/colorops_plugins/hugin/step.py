"""The step between Hugin's remapping and its blending."""

import json
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from colorops.errors import UsageError


def harmonize_remapped(tiles: Sequence[Path], report: Path, run_colorops: Callable[[Sequence[str]], int]) -> int:
    """Replace Hugin's temporary tiles with harmonized ones, because its next step accepts no other names."""
    name_pattern = re.escape(report.name.removesuffix("_colorops.json")) + r"\d{4,}\.tif"
    if not all(re.fullmatch(name_pattern, tile.name) for tile in tiles):
        raise UsageError("these are not the temporary tiles of a Hugin run. Use `colorops pano-harmonize`")
    with tempfile.TemporaryDirectory(prefix=".colorops-", dir=tiles[0].parent) as output_directory:
        status = run_colorops(
            ["pano-harmonize", "-o", output_directory, "--report", str(report), "--", *map(str, tiles)]
        )
        if status > 1:
            return status
        results = [item for item in json.loads(report.read_bytes())["items"] if item["output"]]
        for item in results:
            Path(item["output"]).replace(item["input"])
    # A narrow tile at the edge of the canvas may overlap no other. It is reported, and blended unchanged.
    return 0 if results else status
