"""The static review page: the front end, with the data and the images of one run in the same file."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from colorops.batch.report import Item, Report
from colorops.batch.workers import Failure, Workers
from colorops.operators.camera_jpeg import PREVIEW_LABEL, CameraJpeg
from colorops.operators.protocol import Operator
from colorops.review.document import build_document
from colorops.review.images import ImageSource
from colorops.review.presentation import OperatorTypes, describe_details, describe_row, get_sort_key

MAX_ILLUSTRATED_ITEMS = 2000
"""Items past this many, in the order of severity, are listed without images."""
_AUXILIARY_IMAGE_SIZE = 280


def write_review(file: BinaryIO, report: Report, operators: Sequence[Operator[Any]], workers: Workers) -> None:
    """Write the page. Its fields, its order and its further images follow from the declarations of `operators`."""
    types = list(map(type, operators))
    image_kinds = {output.kind for operator in operators for output in operator.group_outputs if output.is_image}
    products = [item for item in report.products if item.error or item.details.get("kind") in image_kinds]
    described = [(describe_row(item, types), item) for item in report.items + products]
    described.sort(key=lambda pair: get_sort_key(pair[0]), reverse=True)
    max_size = 1400 if len(described) <= 40 else 900 if len(described) <= 250 else 560
    images: dict[str, tuple[int, ImageSource, int]] = {}

    def add_image(source: ImageSource, size: int) -> int:
        return images.setdefault(repr((source, size)), (len(images), source, size))[0]

    items = []
    for rank, (row, item) in enumerate(described):
        details, indices, auxiliary_images = describe_details(item, types), {}, []
        if item.output and rank < MAX_ILLUSTRATED_ITEMS:
            indices["after"] = add_image(ImageSource(item.output), max_size)
            indices["before"] = add_image(ImageSource.from_input(item, types), max_size)
            for name, source in _list_auxiliary_images(item, types):
                auxiliary_images.append({"name": name, "id": str(add_image(source, _AUXILIARY_IMAGE_SIZE))})
        row |= {"id": str(rank), "hasImage": bool(indices)}
        items.append({"row": row, "details": details | {"auxiliaryImages": auxiliary_images}, "images": indices})
    file.write(build_document({"command": report.command, "notes": report.notes, "items": items}).encode())
    # The images come last and stay inert text until they are shown, so the page works before all have loaded.
    calls = [(source, size) for _, source, size in images.values()]
    for index, encoded in workers.map_unordered("Making the review", ImageSource.encode, calls):
        if not isinstance(encoded, Failure):
            file.write(b'<script type="text/plain" id="image-%d">%b</script>\n' % (index, base64.b64encode(encoded)))
    file.write(b"</body>\n</html>\n")


def _list_auxiliary_images(item: Item, operators: OperatorTypes) -> Iterator[tuple[str, ImageSource]]:
    """Yield the auxiliary images that the item's details name under their roles, each once."""
    declarations = [each for operator in operators for each in operator.auxiliary_inputs if each.is_image]
    labels = {}
    for declaration in declarations:
        value = item.details.get(declaration.role) or []
        labels.update(dict.fromkeys([value] if isinstance(value, str) else value, declaration))
    for label, declaration in labels.items():
        if isinstance(declaration, CameraJpeg) and label == PREVIEW_LABEL:
            yield "the preview inside the RAW", ImageSource(item.input, is_raw_preview=True)
        else:
            yield Path(label).name, ImageSource(Path(label))
