"""The rules for replacing an output: only by a newer rendering of the same sources, by the same command."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import BinaryIO

from colorops.atomic import write_atomically
from colorops.batch.digests import DigestCache, hash_file
from colorops.batch.identity import PhotoIdentity
from colorops.batch.migration import migrate_record
from colorops.batch.records import Record, RecordDirectory, list_record_directories
from colorops.batch.report import Item, Status
from colorops.errors import ColoropsError, format_error
from colorops.files.formats import sniff_format
from colorops.files.looks import read_look
from colorops.files.read import decode_image
from colorops.version import __version__

_RECORD_KEYS = {"input", "signature", "stamp", "sha256", "replaces", "notes", "details"}


@dataclass(frozen=True)
class Source:
    """An image from which an output is made."""

    path: Path
    page: int = 0
    identity: PhotoIdentity | None = None
    """None until a worker has decoded the file."""


@dataclass(frozen=True)
class Entry:
    """An output to be written."""

    input: Path
    """For a group output, the anchor."""
    output: Path
    owner: str
    """The command or the recipe."""
    signature: str
    """A digest of everything on which the content depends, besides the content of `input`."""
    sources: tuple[Source, ...]
    kind: str | None = None
    """That of a group output."""
    links: dict[str, str] = field(default_factory=dict)
    """For `colorops review`: the keys of its invocation and its group, and the digest of its correction."""


class OutputBusyError(Exception):
    """Another process holds the lock of an output."""


@dataclass(frozen=True)
class ResumeStore:
    """Decides which outputs are due, and writes each together with its record."""

    output_directory: Path
    overwrite: bool = False
    replaceable_outputs: frozenset[str] = frozenset()
    """The real paths of outputs that are redone even if they were edited."""
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())
    """Tells an output that a worker of this run wrote just before it was killed from one of another run."""

    def check_output(self, entry: Entry, digests: DigestCache) -> Item | None:
        """Return None if `entry` is due, and otherwise its outcome: skipped or failed."""
        try:
            return self._check_output(entry, digests)
        except (ColoropsError, OSError) as error:
            return Item.failure(entry.input, format_error(error))

    @contextmanager
    def lock_output(self, output: Path, *, blocking: bool) -> Iterator[None]:
        """Hold the lock of `output`. Raises `OutputBusyError` if it is taken and `blocking` is false."""
        from filelock import FileLock, Timeout

        records = self._locate_records(output)
        # Outputs share 4,096 locks, which spares a file for each and seldom causes a wait.
        path = records.path / "locks" / records.get_key(output)[:3]
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(path).acquire(blocking=blocking)
        except Timeout as error:
            raise OutputBusyError(output) from error
        with lock:
            yield

    def write_output(self, entry: Entry, digests: DigestCache, write: Callable[[BinaryIO], Item]) -> Item:
        """Write the output atomically with its record, if it is due. The caller holds its lock."""
        old_stamp = entry.output.exists() and _get_stamp(entry.output)
        if item := self.check_output(entry, digests):
            return item
        records, temporary_path = self._locate_records(entry.output), self._get_temporary_path(entry.output)
        sources = [
            {"path": records.to_relative(source.path), "page": source.page, "sha256": digests.get_digest(source.path)}
            | {"identity": source.identity and asdict(source.identity)}
            for source in entry.sources
        ]
        old_digest = digests.get_digest(entry.output) if old_stamp else None
        with write_atomically(entry.output, temporary_path) as file:
            item = write(file)
            file.flush()
            if not self.overwrite and entry.output.exists() and _get_stamp(entry.output) != old_stamp:
                raise ColoropsError(f"{entry.output} was edited while it was being rendered, and is kept")
            # The record comes first and has the old digest too, so a kill between the two renames loses nothing.
            record = {
                "version": __version__,
                "run_id": self.run_id,
                "owners": [entry.owner],
                "input": records.to_relative(entry.input),
                "output": records.to_relative(entry.output),
                "sources": sources,
                "signature": entry.signature,
                "stamp": _get_stamp(temporary_path),
                "sha256": hash_file(temporary_path),
                "replaces": old_digest,
                "notes": item.notes,
                "details": item.details,
                "links": entry.links,
            }
            records.save(records.get_key(entry.output), record)
        return item

    def discard_temporary_file(self, output: Path) -> None:
        """Remove what a killed worker left of `output`, unless another run is writing it."""
        if self._get_temporary_path(output).exists():
            with suppress(OutputBusyError), self.lock_output(output, blocking=False):
                self._get_temporary_path(output).unlink(missing_ok=True)

    def _check_output(self, entry: Entry, digests: DigestCache) -> Item | None:
        output = entry.output
        if output.is_dir():
            raise ColoropsError(f"{output} is a directory. Choose another -o")
        # Some hosts create the output as an empty file first.
        if self.overwrite or not output.exists() or output.stat().st_size == 0:
            return None
        if self.replaceable_outputs and os.path.realpath(output) in self.replaceable_outputs:
            return None
        remedy = f"Choose another {'name' if entry.kind else '-o'}, or add --overwrite"
        records = self._locate_records(output)
        if not records.has_record(output):  # version 0.1.0 kept all records in the output directory
            records = RecordDirectory(self.output_directory)
        record = records.load(records.get_key(output))
        if not record or not record.keys() >= _RECORD_KEYS:
            raise ColoropsError(f"{output} exists, and colorops did not write it. {remedy}")
        record = migrate_record(record, records, with_identities=any(source.identity for source in entry.sources))

        old_digests = {source["sha256"] for source in record["sources"]}
        is_current = record["signature"] == entry.signature and digests.get_digest(entry.input) in old_digests
        if not is_current and (conflict := _find_conflict(entry, record, records, digests)):
            raise ColoropsError(f"{output} is kept, because {conflict}. {remedy}")
        # The stamp is enough to skip a file, but only its content can allow replacing it.
        is_untouched = is_current and _get_stamp(output) == record["stamp"]
        digest = record["sha256"] if is_untouched else digests.get_digest(output)
        notes = record["notes"]
        if digest not in (record["sha256"], record["replaces"]):
            if _is_damaged(output, record["stamp"][0]):
                raise ColoropsError(f"its result {output} is cut short or damaged. Delete it, and run again")
            notes = [f"{output} was edited after it was made, and is kept. --overwrite replaces it"]
        elif not (is_current and digest == record["sha256"]):
            return None
        status: Status = "done" if record.get("run_id") == self.run_id else "skipped"
        return Item(entry.input, output, status, notes=notes, details=record["details"])

    def _locate_records(self, output: Path) -> RecordDirectory:
        """A record lies in a directory above its output, so that it is found whatever the later run's -o is."""
        for records in list_record_directories(output.parent):
            if records.has_record(output):
                return records
        is_inside = os.path.abspath(output).startswith(os.path.join(os.path.abspath(self.output_directory), ""))
        return RecordDirectory(self.output_directory if is_inside else output.parent)

    def _get_temporary_path(self, output: Path) -> Path:
        # The name is fixed, so that the next run overwrites what a killed run left.
        return output.with_name(f".colorops-{RecordDirectory(output.parent).get_key(output)}.part")


def _find_conflict(entry: Entry, record: Record, records: RecordDirectory, digests: DigestCache) -> str | None:
    """Return why `entry` is not a newer rendering of the record's sources, or None if it is one."""
    if entry.owner not in record["owners"]:
        return f"it is the result of another command, {record['owners'][0]}"
    by_path = {(records.to_relative(source.path), source.page): source for source in entry.sources}
    get_contents = cache(lambda: {(digests.get_digest(source.path), source.page) for source in entry.sources})
    for old in record["sources"]:
        path, new = records.to_absolute(old["path"]), by_path.get((old["path"], old["page"]))
        # Without an identity the comparison is left to the worker, which checks again once it has decoded the file.
        if (new and not new.identity) or (old["sha256"], old["page"]) in get_contents():
            continue
        if new is None and entry.kind:
            return f"it was made from {path}, which is missing from this group"
        if new is None:
            return f"it is the result of another input, {path}"
        if new.identity and old["identity"] and not PhotoIdentity(**old["identity"]).is_same_photo(new.identity):
            return f"it was made from another photograph that was also named {new.path}"
    return None


def _is_damaged(output: Path, written_size: int) -> bool:
    """Tell a file that a power cut or an interrupted copy has damaged from one that was edited."""
    size, suffix = output.stat().st_size, output.suffix.lower()
    if size > written_size or suffix == ".pto":
        return False
    try:
        if suffix == ".cube":
            read_look(output)
        elif suffix in (".exr", ".hdr") or not sniff_format(output):
            return size < written_size or not output.read_bytes()[-4096:].strip(b"\0")
        else:
            decode_image(output, 256)
    except ColoropsError:
        return True
    return False


def _get_stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
