"""The state of `colorops review`, and its operations. The server only translates these to HTTP."""

import io
import os
import threading
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from colorops.batch.corrections import Verdict
from colorops.colorize import PROXY_SIZE, prepare_model
from colorops.errors import ColoropsError, UsageError, format_error
from colorops.files.looks import encode_look
from colorops.review import references
from colorops.review.batch import Batch
from colorops.review.carrying import Search
from colorops.review.catalog import Catalog, Result, StoredCall
from colorops.review.editing import Editor, StepEdit, StrokeEdit
from colorops.review.gallery import Gallery
from colorops.review.presentation import Json, describe_details
from colorops.review.preview import GroupPreview, Preview
from colorops.review.saving import Saver
from colorops.review.similarity import Scene, describe_scene
from colorops.validation import validate_choice

_CACHED_SCENE_COUNT = 1000


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.catalog, self.gallery = Catalog(directory), Gallery()
        self.saver = Saver(self.catalog.refresh)
        self.search: tuple[Search, str] | None = None
        """With the key of its step."""
        self._edit_lock, self._batch_lock = threading.RLock(), threading.Lock()
        self._batches: dict[StoredCall, Batch] = {}
        self._preview: tuple[object, Preview] | None = None
        self._group: tuple[object, GroupPreview] | None = None
        self._describe_scene = lru_cache(_CACHED_SCENE_COUNT)(self._load_scene)
        self.catalog.refresh()

    def close(self) -> None:
        self.cancel_search()
        self.saver.close()

    def describe_batch(self, since: int) -> Json:
        with self.catalog.lock:
            self.catalog.refresh()
            calls = self.catalog.calls
            return {
                "name": self.catalog.directory.name,
                "command": calls[0].record["owner"].removesuffix(".toml") if calls else "",
                "expectedCount": sum(call.record["job_count"] for call in calls if call.is_running),
                "savingIds": self.saver.list_pending_ids(),
                "saveErrors": dict(self.saver.errors),
                "revision": self.catalog.revision,
                "rows": self.catalog.list_rows(since),
            }

    def describe_result(self, result: Result) -> Json:
        item = result.item
        with suppress(ValueError):  # another Windows drive
            base = self.catalog.directory.parent
            item = replace(item, input=Path(os.path.relpath(item.input, base)))
            item = replace(item, output=item.output and Path(os.path.relpath(item.output, base)))
        details: Json = describe_details(item, result.operators) | {"auxiliaryImages": []}
        return details | ({"fullSize": self.gallery.read_full_size(result)} if result.record else {})

    def describe_editor(self, result: Result) -> Json:
        editor = self.create_editor(result)
        with self._edit_lock:
            edits = {key: edit.model_dump() for key, edit in editor.read_edits().items()}
        self.gallery.read_input_shape(result)  # the first stroke then does not wait for it
        images = [{"id": key, "name": path.name} for key, path in self.list_auxiliary_images(result).items()]
        return {"controls": editor.describe_controls(), "edits": edits, "auxiliaryImages": images}

    def list_auxiliary_images(self, result: Result) -> dict[str, Path]:
        """Return the batch's images that are not references, such as a target, by identifier."""
        batch, hidden_roles = self.find_batch(result), (references.OWN_ROLE, references.SHARED_ROLE)
        return {
            f"{index}-{declaration.role}": paths[0]
            for index, (step, files) in enumerate(zip(batch.steps, batch.get_job(result).auxiliary_files, strict=True))
            for declaration in step.operator.auxiliary_inputs
            if declaration.is_image and declaration.role not in hidden_roles and (paths := files.get(declaration.role))
        }

    def list_references(self, result: Result) -> dict[str, Path]:
        batch = self.find_batch(result)
        indices = [index for index in range(len(batch.steps)) if references.get_reference_declaration(batch, index)]
        listed = [references.list_references(batch, index, batch.get_job(result)) for index in indices]
        return {identifier: path for each in listed for identifier, (_, path) in each.items()}

    def add_reference(self, result: Result, step_key: str, name: str, content: bytes) -> str:
        batch = self.find_batch(result)
        keys = [key for index, key in enumerate(batch.step_keys) if references.get_reference_declaration(batch, index)]
        index = batch.step_keys.index(validate_choice("step", step_key, keys))
        return references.store_upload(batch, index, name, content)

    def set_verdict(self, result: Result, verdict: Verdict | None) -> None:
        with self._edit_lock:
            key, correction = result.find_correction()
            result.corrections.save(key, replace(correction, verdict=verdict))
            self.catalog.update_row(result)

    def write_edits(self, result: Result, edits: dict[str, StepEdit]) -> None:
        editor, shape = self.create_editor(result), self.gallery.read_input_shape(result)
        with self._edit_lock:
            editor.write_edits(edits, shape)
            for each in self._list_group(result):
                self.catalog.update_row(each)

    def get_preview(self, result: Result) -> Preview:
        """The caller holds the server's render lock. The latest preview keeps its decoded image and its analyses."""
        batch = self.find_batch(result)
        key = batch, result.id, os.stat(batch.get_job(result).input).st_mtime_ns
        if self._preview is None or self._preview[0] != key:
            self._preview, group_key = None, (batch, result.links.get("group"))
            if batch.pipeline.group_index is None:
                self._group = None
            elif self._group is None or self._group[0] != group_key:
                self._group = group_key, GroupPreview(batch, batch.list_jobs(result))
            self._preview = key, Preview(batch, result, self._group and self._group[1])
        return self._preview[1]

    def encode_look(self, result: Result, step_key: str) -> bytes:
        keys, file = self.find_batch(result).step_keys, io.BytesIO()
        look = self.get_preview(result).extract_look(keys.index(validate_choice("step", step_key, keys)))
        encode_look(file, look, ".cube")
        return file.getvalue()

    def save(self, results: list[Result], replaceable_ids: Collection[str]) -> list[Result]:
        """Start rendering `results` and their groups. Start nothing if that needs consent, and return what needs it."""
        affected = {each.id: each for result in results for each in self._list_group(result)}
        outdated_groups = {each.links.get("group") for each in affected.values() if self.catalog.affects_group(each)}
        due = [
            r for r in affected.values() if self.catalog.is_unsaved(r) or r.links.get("group", "") in outdated_groups
        ]
        retouched = [result for result in due if result.is_retouched()]
        if unconfirmed := [result for result in retouched if result.id not in replaceable_ids]:
            return unconfirmed
        by_batch = defaultdict(list)
        for result in affected.values():
            by_batch[self.find_batch(result)].append(result)
        for batch, batch_results in by_batch.items():
            self.saver.submit(batch, batch_results, retouched)
        return []

    def start_search(self, source: Result, step_key: str, stroke: StrokeEdit) -> None:
        """Search the scans that the same command has colorized, those with the nearest names first."""
        batch = self.find_batch(source)
        step = batch.steps[batch.step_keys.index(validate_choice("step", step_key, batch.step_keys))]
        model_directory = getattr(step.operator.parameters, "model_dir", None)
        scans = [
            result
            for result in self.catalog.results.values()
            if result.id == source.id or ("confidence" in result.item.details and not result.is_product)
            if result.record["owners"] == source.record["owners"]
        ]
        scans.sort(key=lambda result: result.output)
        position = [result.id for result in scans].index(source.id)
        targets = [scans[index] for index in sorted(range(len(scans)), key=lambda index: abs(index - position))[1:]]

        def describe(result: Result) -> Scene:
            return self._describe_scene(result.id, os.stat(result.item.input).st_mtime_ns, model_directory)

        self.cancel_search()
        self.search = Search(source, stroke, targets, describe), step_key

    def cancel_search(self) -> None:
        if self.search:
            self.search[0].cancel()

    def carry_stroke(self, results: list[Result]) -> None:
        """Add the searched stroke to `results`, each at its match."""
        if not self.search or not all(result.id in self.search[0].matches for result in results):
            raise ColoropsError("the search has changed. Search again")
        search, step_key = self.search
        search.cancel()
        for result in results:
            editor, (match, shape) = self.create_editor(result), search.matches[result.id]
            with self._edit_lock:
                edit = editor.read_edits()[step_key]
                edit.strokes.append(search.create_stroke(match))
                editor.write_edits({step_key: edit}, shape)
                self.catalog.update_row(result)

    def create_editor(self, result: Result) -> Editor:
        return Editor(self.find_batch(result), result)

    def find_batch(self, result: Result) -> Batch:
        """Return the call that wrote `result`, or else the latest one of the same command that would write it."""
        calls = [call for call in self.catalog.calls if call.record["owner"] in result.record.get("owners", ())]
        reason = "its input is missing" if calls else "the call that made it is not stored"
        with self._batch_lock:
            for call in sorted(calls, key=lambda call: call.key != result.links.get("invocation"))[:8]:
                try:
                    batch = self._batches[call] = self._batches.get(call) or Batch(call)
                except UsageError as error:
                    reason = format_error(error)
                    continue
                if batch.has_result(result):
                    return batch
        raise ColoropsError(f"it cannot be corrected here: {reason}. Run its batch again")

    def _list_group(self, result: Result) -> list[Result]:
        group = result.links.get("group")
        return (
            [each for each in self.catalog.results.values() if each.links.get("group") == group] if group else [result]
        )

    def _load_scene(self, identifier: str, mtime_ns: int, model_directory: Path | None) -> Scene:
        image = self.gallery.get_source(self.catalog.results[identifier], "before").read(PROXY_SIZE)
        return describe_scene(image, prepare_model(model_directory))
