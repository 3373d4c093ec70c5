"""The manifest of a grouped batch. It lets a rerun on unchanged files skip the analysis that finds the groups."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from colorops.batch.corrections import CorrectionStore
from colorops.batch.digests import DigestCache, hash_value
from colorops.batch.records import RecordDirectory
from colorops.batch.report import Item
from colorops.batch.resume import Entry
from colorops.errors import ColoropsError


@dataclass(frozen=True)
class Manifest:
    records: RecordDirectory
    entries: Sequence[Entry]
    """Those of the plan, whose signatures do not include the groups."""
    group_paths: Sequence[Path]
    digests: DigestCache

    def save(self, written_entries: Sequence[Entry], unwritten_results: Mapping[Path, Item]) -> None:
        """Store the signatures of `written_entries`, and the outcomes of the members that get no file."""
        indices = {entry.input: index for index, entry in enumerate(self.entries)}
        results: dict[Path, Any] = {entry.output: entry.signature for entry in written_entries}
        results |= {path: {"notes": item.notes, "details": item.details} for path, item in unwritten_results.items()}
        products = [entry for entry in written_entries if entry.kind]
        manifest = {
            "inputs": [self.digests.get_digest(entry.input) for entry in self.entries],
            "results": [results[entry.output] for entry in self.entries],
            "group_outputs": [
                [indices[entry.input], entry.kind, self.records.to_relative(entry.output), entry.signature]
                for entry in products
            ],
            "corrections": self._hash_corrections(products),
        }
        self.records.save(self._compute_key(), manifest)

    def load(self) -> list[tuple[Entry, Item | None]]:
        """Return what an earlier run wrote for the same plan and content, with the outcome of each unwritten member."""
        with suppress(ColoropsError, OSError):
            manifest = self.records.load(self._compute_key())
            if not manifest or manifest["inputs"] != [self.digests.get_digest(entry.input) for entry in self.entries]:
                return []
            results = [
                (replace(e, signature=r), None) if isinstance(r, str) else (e, Item(e.input, None, "skipped", **r))
                for e, r in zip(self.entries, manifest["results"], strict=True)
            ]
            directories = {path.parent.resolve(): path.parent for path in self.group_paths}  # as the user spelled them
            products = []
            for index, kind, name, signature in manifest["group_outputs"]:
                path = self.records.to_absolute(name)
                path = directories.get(path.parent, path.parent) / path.name
                products.append(replace(self.entries[index], output=path, signature=signature, kind=kind))
            if manifest.get("corrections", []) == self._hash_corrections(products):
                return [*results, *((entry, None) for entry in products)]
        return []

    def _hash_corrections(self, products: Sequence[Entry]) -> list[list[str]]:
        store = CorrectionStore(self.records.root)
        digests = {entry.output.name: store.compute_digest(store.find(entry.output, None)[1]) for entry in products}
        return [[name, digest] for name, digest in digests.items() if digest]

    def _compute_key(self) -> str:
        results = [[self.records.to_relative(entry.output), entry.signature] for entry in self.entries]
        return hash_value([results, list(map(self.records.to_relative, self.group_paths))])
