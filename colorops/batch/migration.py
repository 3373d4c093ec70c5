"""Reading the resume records of version 0.1.0, which name neither their command nor their sources."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import PurePath, PureWindowsPath

from colorops.batch.identity import THUMBNAIL_SIZE, PhotoIdentity
from colorops.batch.records import Record, RecordDirectory
from colorops.errors import ColoropsError
from colorops.files.read import decode_image

_OWNERS_BY_DETAIL = {
    "confidence": ["batch-colorize"],
    "transfer": ["match"],
    "spatial_gain": ["raw-match"],
    "look": ["apply", "raw-match"],
    "seam_before": ["pano-harmonize"],
    "ev": ["hdr-align"],
}
_OWNERS_BY_KIND = {
    "look": ["match", "raw-match"],
    "pto": ["pano-harmonize"],
    "stitch": ["pano-harmonize"],
    "merge": ["hdr-align"],
    "fuse": ["hdr-align"],
}


def migrate_record(record: Record, records: RecordDirectory, *, with_identities: bool) -> Record:
    """Return `record` with the fields "owners" and "sources". Identities cost a decode of each result."""
    if "sources" in record:
        return record
    details, infer_source = record["details"], partial(_infer_source, records, with_identities)
    if "kind" not in details:
        owners = next((owners for name, owners in _OWNERS_BY_DETAIL.items() if name in details), ["unknown"])
        return record | {"owners": owners, "sources": [infer_source(record)]}
    # The members of a group are the inputs whose results name the same anchor.
    anchor_name = PurePath(record["input"]).name
    members = [
        other
        for other in records.load_all()
        if "details" in other and "kind" not in other["details"]
        if other["input"] == record["input"]
        or (
            PureWindowsPath(other["details"].get("anchor", "")).name == anchor_name
            and PurePath(other["input"]).parent == PurePath(record["input"]).parent
        )
    ]
    sources = [other["sources"][0] if "sources" in other else infer_source(other) for other in members]
    anchor = {"path": record["input"], "page": 0, "sha256": None, "identity": None}
    return record | {"owners": _OWNERS_BY_KIND[details["kind"]], "sources": sources or [anchor]}


def _infer_source(records: RecordDirectory, with_identity: bool, record: Record) -> Record:
    """A result shows the same photograph as its source, so its identity can stand in for the source's."""
    identity = None
    if with_identity:
        with suppress(ColoropsError, OSError):
            result = decode_image(records.to_absolute(record["output"]), 5 * THUMBNAIL_SIZE)
            identity = asdict(PhotoIdentity.from_image(result))
    return {"path": record["input"], "page": 0, "sha256": None, "identity": identity}
