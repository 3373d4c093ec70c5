"""The items of an output directory, read from its resume records and kept current while a batch writes more."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from colorops.batch import invocation
from colorops.batch.corrections import Correction, CorrectionStore
from colorops.batch.digests import hash_file, hash_value
from colorops.batch.migration import migrate_record
from colorops.batch.records import Record, RecordDirectory, list_record_directories
from colorops.batch.report import Item
from colorops.errors import ColoropsError, UsageError, format_error
from colorops.files.formats import WRITABLE, get_format_by_suffix
from colorops.operators.protocol import Operator
from colorops.operators.registry import load_operator
from colorops.review.presentation import Json, OperatorTypes, describe_row

_SETTLE_SECONDS = 5
"""A record is written before its result, so the results are checked again for this long after a change."""


@dataclass(frozen=True)
class StoredCall:
    key: str
    records: RecordDirectory
    record: Record = field(compare=False)
    mtime_ns: int

    @property
    def is_running(self) -> bool:
        with suppress(psutil.Error, KeyError):
            return psutil.Process(self.record["pid"]).create_time() < self.mtime_ns / 1e9 + 2
        return False


@dataclass(frozen=True)
class Result:
    """A result, a group output or a failure."""

    id: str
    item: Item
    operators: OperatorTypes
    corrections: CorrectionStore
    record: Record
    """Without the identities of its sources; empty for a failure."""
    stamp: tuple[int, ...] = ()

    @property
    def links(self) -> dict[str, str]:
        return self.record.get("links", {})

    @property
    def is_product(self) -> bool:
        return "kind" in self.item.details

    @property
    def output(self) -> Path:
        if self.item.output is None:
            raise ColoropsError("it failed, and has no result. Remove the cause, and run the batch again")
        return self.item.output

    def find_correction(self) -> tuple[str, Correction]:
        return self.corrections.find(self.output, None if self.is_product else self.item.input)

    def load_group(self) -> Record:
        """Return the record of its group, which is empty outside one."""
        records = RecordDirectory(self.corrections.output_directory)
        return ("group" in self.links and records.load(f"groups/{self.links['group']}")) or {}

    def list_members(self) -> list[tuple[Path, Path]]:
        """Return the output and the input's name of each job of its group; outside a group, its own."""
        if not (group := self.load_group()):
            return [] if self.is_product else [(self.output, self.item.input)]
        records = RecordDirectory(self.corrections.output_directory)
        return [(records.to_absolute(output), Path(name)) for output, name in group["members"]]

    def is_retouched(self) -> bool:
        return self.output.exists() and hash_file(self.output) not in (self.record["sha256"], self.record["replaces"])


class Catalog:
    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise UsageError(f"{directory} is not a directory. Give the output directory of a batch")
        self.directory = Path(os.path.realpath(directory))
        self.results: dict[str, Result] = {}
        self.calls: list[StoredCall] = []
        """The newest first."""
        self.revision = 0
        self.lock = threading.RLock()
        self._rows: dict[str, tuple[int, Json]] = {}
        """With the revision of their last change."""
        self._record_stamps: dict[str, tuple[int, Result | None]] = {}
        self._directory_stamps: list[int] = []
        self._settle_time = 0.0

    def list_rows(self, since: int) -> list[Json]:
        """Return the rows that have changed after the revision `since`."""
        with self.lock:
            return [row for revision, row in self._rows.values() if revision > since]

    def is_unsaved(self, result: Result) -> bool:
        return bool(self._rows[result.id][1].get("isUnsaved"))

    def affects_group(self, result: Result) -> bool:
        """Whether saving `result` renders its whole group. A group output's own correction concerns only that file."""
        if "group" not in result.links:
            return False
        return _have_members_changed(result) if result.is_product else self.is_unsaved(result)

    def refresh(self) -> None:
        with self.lock:
            directories = list_record_directories(self.directory)
            paths = [each.path / name for each in directories for name in ("", invocation.DIRECTORY_NAME)]
            stamps = [path.stat().st_mtime_ns for path in paths if path.is_dir()]
            if stamps != self._directory_stamps:
                self._directory_stamps, self._settle_time = stamps, time.monotonic() + _SETTLE_SECONDS
            elif time.monotonic() > self._settle_time:
                return
            self.calls = sorted(self._load_calls(directories), key=lambda call: -call.mtime_ns)
            found = {result.id: result for result in (*self._load_results(directories), *self._list_failures())}
            for identifier in self.results.keys() - found.keys():
                self._set_row({"id": identifier, "isRemoved": True})
            previous, self.results = self.results, found
            for result in found.values():
                if result is not previous.get(result.id) and result != previous.get(result.id):
                    self.update_row(result)

    def update_row(self, result: Result) -> None:
        """Describe `result` again, after a change to it or to its correction."""
        row = describe_row(result.item, result.operators)
        row |= {"id": result.id, "hasImage": bool(result.record), "version": hash_value(result.stamp)[:10]}
        if result.record and result.corrections.path.is_dir():
            try:
                row |= _describe_correction(result)
            except (ColoropsError, OSError) as error:
                row |= {"hasNotes": True, "correctionError": format_error(error)}
        with self.lock:
            self._set_row(row)

    def _set_row(self, row: Json) -> None:
        if self._rows.get(row["id"], (0, None))[1] != row:
            self.revision += 1
            self._rows[row["id"]] = self.revision, row

    def _load_calls(self, directories: list[RecordDirectory]) -> list[StoredCall]:
        known = {(call.records, call.key, call.mtime_ns): call for call in self.calls}
        calls = []
        for records in directories:
            for path in records.path.glob(f"{invocation.DIRECTORY_NAME}/*.json"):
                key = records, path.stem, path.stat().st_mtime_ns
                if key in known:
                    calls.append(known[key])
                elif record := records.load(f"{invocation.DIRECTORY_NAME}/{path.stem}"):
                    calls.append(StoredCall(path.stem, records, record, key[2]))
        return calls

    def _load_results(self, directories: list[RecordDirectory]) -> list[Result]:
        located = [(records, entry.path) for records in directories for entry in os.scandir(records.path)]
        products = {c.records.to_absolute(name) for c in self.calls for name in c.record.get("products", [])}
        for product in products:
            if not product.is_relative_to(self.directory):
                outside = RecordDirectory(product.parent)
                located.append((outside, str(outside.path / f"{outside.get_key(product)}.json")))
        calls, results, prefix = {call.key: call for call in self.calls}, [], os.path.join(self.directory, "")
        for records, path in located:
            with suppress(OSError):
                stamp = os.stat(path).st_mtime_ns
                known_stamp, result = self._record_stamps.get(path, (0, None))
                if stamp != known_stamp:
                    result = _load_result(records, Path(path).stem, calls)
                self._record_stamps[path] = stamp, result
                if result and (str(result.output).startswith(prefix) or result.output in products):
                    status = os.stat(result.output)
                    if result.stamp != (output_stamp := (status.st_size, status.st_mtime_ns, stamp)):
                        result = replace(result, stamp=output_stamp)
                        self._record_stamps[path] = stamp, result
                    results.append(result)
        return results

    def _list_failures(self) -> list[Result]:
        """Return those of the latest run."""
        results = []
        for call in [call for call in self.calls if call.records.root == self.directory][:1]:
            for failure in call.record.get("failures", []):
                item = Item(call.records.to_absolute(failure["input"]), None, "failed", failure["error"])
                results.append(Result(hash_value(failure), item, (), CorrectionStore(self.directory), {}))
        return results


def _load_result(records: RecordDirectory, key: str, calls: dict[str, StoredCall]) -> Result | None:
    with suppress(ColoropsError, KeyError):  # other files lie among the records
        record = migrate_record(records.load(key) or {}, records, with_identities=False)
        output, call = records.to_absolute(record["output"]), calls.get(record.get("links", {}).get("invocation"))
        if get_format_by_suffix(output.suffix) not in WRITABLE or record["details"].get("kind") in ("look", "merge"):
            return None
        names = [step["operator"] for step in call.record["steps"]] if call else record["owners"][:1]
        item = Item(records.to_absolute(record["input"]), output, "done", None, record["notes"], record["details"])
        corrections = CorrectionStore(Path((call.records if call else records).real_root))
        return Result(hash_value(str(output)), item, _load_operators(*names), corrections, record | {"sources": []})
    return None


@cache
def _load_operators(*names: str) -> list[type[Operator[Any]]]:
    """Return no operator if one is not installed. The results then show without their metrics."""
    with suppress(UsageError):
        return list(map(load_operator, names))
    return []


def _describe_correction(result: Result) -> Json:
    store, (_, correction) = result.corrections, result.find_correction()
    digest = store.compute_digest(correction)
    is_unsaved = digest != result.links.get("correction") or _have_members_changed(result)
    return {"verdict": correction.verdict, "isCorrected": bool(digest), "isUnsaved": is_unsaved}


def _have_members_changed(result: Result) -> bool:
    if "members" not in result.links:
        return False
    store = result.corrections
    digests = [store.compute_digest(store.find(*member)[1]) or "" for member in result.list_members()]
    return hash_value(sorted(digests)) != result.links["members"]
