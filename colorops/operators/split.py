"""The `split` command."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from colorops.batch.options import AnyPath, Options
from colorops.batch.report import Report
from colorops.files.cropping import remove_position_metadata
from colorops.files.image import Image
from colorops.operators.protocol import Description, Details, Metric, SplitOperator
from colorops.operators.proxy import Proxy
from colorops.operators.run import run_operator
from colorops.split import PROXY_SIZE, Rectangle, extract_rectangle, find_prints


def split_files(scans: AnyPath | Iterable[AnyPath], *, options: Options | None = None) -> Report:
    """Write each print on flatbed scans or album pages as a straight image of its own: NAME-1, NAME-2 and so on.

    Parameters
    ----------
    scans : path or iterable of paths
        Files and directories. A scan that is one photograph comes out whole.
    options : Options, optional
        The flags that all commands share.

    Returns
    -------
    Report
        It has an item for each print, and for each scan that failed.

    Raises
    ------
    UsageError
        If the call is invalid. Nothing has been written then.

    Examples
    --------
    >>> split_files("photo.jpg").items[0].output.as_posix()
    'split/photo-1.jpg'
    """
    return run_operator(Split, scans, options=options)


class Split(SplitOperator):
    """Cut scans of several prints into one straight image for each.

    Example:
      colorops split scans/ -o prints/
    """

    name = "split"
    input_name = "scans"
    metrics = (
        Metric("print", "Print"),
        Metric("print_count", "Prints on the scan"),
        Metric("angle", "Angle on the scan", "degrees"),
        Metric("edge_visibility", "Visible fraction of the faintest edge", worse="lower", best=1, scale=4),
    )
    proxy_size = PROXY_SIZE
    accepts_gray = True

    def find_parts(self, proxy: Proxy) -> list[Details]:
        layout = find_prints(proxy.image.pixels)
        width, height = proxy.read_size()[:: -1 if proxy.image.metadata.orientation > 4 else 1]
        scale = np.divide((width, height), proxy.image.pixels.shape[1::-1])
        parts: list[Details] = []
        for found in layout.prints:
            r = found.rectangle
            parts.append(
                {
                    "center": (scale * (r.x, r.y)).round(1),
                    "size": (scale * (r.width, r.height)).round(1),
                    "angle": round(r.angle, 2),
                    "edge_visibility": round(min(found.supports), 2),
                    "notes": list(found.notes),
                }
            )
        parts = parts or [{"center": [width / 2, height / 2], "size": [width, height], "angle": 0, "notes": []}]
        parts[0]["notes"] += layout.notes
        common = {"print_count": len(parts), "scan_size": [width, height]}
        return [{"print": number} | common | part for number, part in enumerate(parts, 1)]

    def apply(self, image: Image, model: Details, dtype: np.dtype) -> Image:
        if model["size"] == model["scan_size"]:
            return image
        rectangle = _get_rectangle(model, np.divide(image.pixels.shape[1::-1], model["scan_size"]))
        alpha = None if image.alpha is None else extract_rectangle(image.alpha, rectangle)
        metadata = remove_position_metadata(image.metadata)
        return replace(image, pixels=extract_rectangle(image.pixels, rectangle), alpha=alpha, metadata=metadata)

    def describe(self, model: Details) -> Description:
        details = {name: value for name, value in model.items() if name != "notes"}
        outline = _get_rectangle(model, np.ones(2)).corners / model["scan_size"]
        notes = [f"print {model['print']}: {note}" if model["print_count"] > 1 else note for note in model["notes"]]
        return Description(details | {"evidence": {"outline": outline.round(4)}}, notes)

    def summarize(self, results: Sequence[tuple[str, Details]]) -> list[str]:
        scan_count = sum(details.get("print") == 1 for _, details in results)
        if len(results) == scan_count:
            return []
        return [f"Found {len(results)} prints on {scan_count} {'scan' if scan_count == 1 else 'scans'}."]


def _get_rectangle(model: Details, scale: np.ndarray) -> Rectangle:
    (x, y), (width, height) = scale * model["center"], scale * model["size"]
    return Rectangle(x, y, width, height, model["angle"])
