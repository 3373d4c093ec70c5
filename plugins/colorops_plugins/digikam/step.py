"""One call of digiKam's user script."""

import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from colorops.atomic import write_atomically
from colorops.errors import ColoropsError, UsageError, add_error_context
from colorops.files.formats import JPEG, RAW, TIFF, WRITABLE, get_format_by_suffix
from colorops.files.read import read_page_count


def run_step(
    input_path: Path, output_path: Path, call: Sequence[str], run_colorops: Callable[[Sequence[str]], int]
) -> int:
    """Run `call` on `input_path` in a temporary directory, and copy only the result to `output_path`.

    digiKam renames `output_path` afterwards, so a resume record beside it would describe no file. Its suffix is the
    input's by default, which for a RAW names no writable format.
    """
    if output_path.exists() and output_path.samefile(input_path):
        raise UsageError(f"{output_path} is the input. Paste the line from `colorops plugins install digikam` again")
    format = get_format_by_suffix(output_path.suffix)
    if format is None or format not in WRITABLE:
        format = JPEG if format is RAW else TIFF
    with add_error_context(input_path):
        if format is not TIFF and (page_count := read_page_count(input_path)) > 1:
            raise ColoropsError(f"{format.name} cannot hold its {page_count} pages. Set the output file type to TIFF")
    with tempfile.TemporaryDirectory(prefix="colorops-") as directory:
        report_path = Path(directory, "report.json")
        options = [
            "-q",
            "-o",
            str(Path(directory, "out")),
            "--format",
            format.suffixes[0][1:],
            "--report",
            str(report_path),
        ]
        if status := run_colorops([*call, *options, "--", str(input_path)]):
            return status
        result_path = json.loads(report_path.read_bytes())["items"][0]["output"]
        with open(result_path, "rb") as result, write_atomically(output_path) as output:
            shutil.copyfileobj(result, output)
    return 0
