"""The references from which a user chooses: those of the batch, and those kept with the corrections."""

import hashlib
import re
import tempfile
from pathlib import Path, PureWindowsPath

from colorops.atomic import write_atomically
from colorops.batch.job import Job
from colorops.errors import ColoropsError, format_error
from colorops.files.formats import JPEG
from colorops.files.image import Image
from colorops.files.read import decode_image, read_pixel_count
from colorops.files.write import Encoding, encode_image
from colorops.operators.auxiliary import AuxiliaryInput
from colorops.operators.conversion import convert_raw_output
from colorops.review.batch import Batch

SHARED_ROLE, OWN_ROLE = "references", "own_reference"
MAX_UPLOAD_BYTES, MAX_UPLOAD_PIXELS = 64 * 2**20, 200_000_000
_STORED_SIZE = 2048
_ID_LENGTH = 12


def get_reference_declaration(batch: Batch, index: int) -> AuxiliaryInput | None:
    return next((each for each in batch.steps[index].operator.auxiliary_inputs if each.role == OWN_ROLE), None)


def list_references(batch: Batch, index: int, job: Job) -> dict[str, tuple[str, Path]]:
    """Return the name and the file of each reference, by an identifier that follows from its original content."""
    paths = (*job.auxiliary_files[index].get(OWN_ROLE, ()), *batch.plan.resolutions[index][SHARED_ROLE].common)
    references = {batch.digests.get_digest(path)[:_ID_LENGTH]: (path.name, path) for path in paths}
    for path in sorted((batch.corrections.path / "references").glob("*.jpg")):
        references.setdefault(get_reference_id(path.name), (path.stem.rpartition("-")[0], path))
    return references


def get_reference_id(stored_name: str) -> str:
    return Path(stored_name).stem.rpartition("-")[2]


def store_reference(batch: Batch, index: int, identifier: str, name: str, path: Path) -> str:
    """Keep a reduced copy without metadata among the corrections, unless there is one. Return its relative name."""
    directory = batch.corrections.path / "references"
    stored = next(directory.glob(f"*-{identifier}.jpg"), None)
    if stored is None:
        declaration = get_reference_declaration(batch, index)
        assert declaration
        stem = re.sub(r"[^\w ()-]", "_", PureWindowsPath(name).stem)[:48]
        stored = directory / f"{stem}-{identifier}.jpg"
        try:
            if read_pixel_count(path) > MAX_UPLOAD_PIXELS:
                raise ColoropsError(f"it is over the limit of {MAX_UPLOAD_PIXELS // 10**6} megapixels. Reduce it")
            declaration.load(batch.steps[index].operator, path)  # refuses a gray photograph
            image = convert_raw_output(decode_image(path, _STORED_SIZE))
        except Exception as error:
            raise ColoropsError(f"{name}: {format_error(error)}") from error
        with write_atomically(stored) as file:
            encode_image(file, Image(image.pixels, image.space, image.alpha), Encoding(JPEG))
    return f"references/{stored.name}"


def store_upload(batch: Batch, index: int, name: str, content: bytes) -> str:
    """Return the identifier of the new reference."""
    identifier = hashlib.sha256(content).hexdigest()[:_ID_LENGTH]
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "upload" + re.sub(r"[^\w.]", "", PureWindowsPath(name).suffix)[:8])
        path.write_bytes(content)
        store_reference(batch, index, identifier, name, path)
    return identifier
