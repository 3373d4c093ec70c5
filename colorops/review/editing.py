"""Translating between the front end's controls and the corrections on disk."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from colorops.batch.corrections import Correction, StepCorrection, Stroke
from colorops.batch.job import Job
from colorops.errors import ArgumentError
from colorops.operators.auxiliary import Anchor
from colorops.operators.parameters import ParameterSpec, get_adjustable_specs
from colorops.review import painting, references
from colorops.review.batch import Batch
from colorops.review.catalog import Result
from colorops.review.presentation import Json
from colorops.validation import validate_choice, validate_index

MAX_STROKES = 2000
_UNBOUNDED_RANGE = 2

type Fraction = Annotated[float, Field(ge=0, le=1)]
type Level = Annotated[int, Field(ge=0, le=255)]


class StrokeEdit(BaseModel):
    points: list[tuple[Fraction, Fraction]] = Field(min_length=1)
    radius: float = Field(gt=0, le=0.25)
    color: tuple[Level, Level, Level]


class StepEdit(BaseModel):
    """The state of one step's controls. Each default means what the batch does."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    parameters: dict[str, float] = {}
    strokes: list[StrokeEdit] = Field(default=[], max_length=MAX_STROKES)
    reference: str | None = None
    """An identifier, or "none"."""
    anchor: int | None = None
    """An index into the group."""


@dataclass(frozen=True)
class Editor:
    """Reads and writes the correction of one result.

    A group has one anchor and one strength, which every member's correction holds. The other parameters of the grouped
    step belong to the group outputs.
    """

    batch: Batch
    result: Result

    def describe_controls(self) -> list[Json]:
        controls, job = [], self.batch.get_job(self.result)
        step_details = self.result.item.details.get("steps", [])
        for index, step in enumerate(self.batch.steps):
            role = self.get_painted_role(index)
            sliders = [_describe_slider(spec, step.operator.parameters) for spec in self._list_specs(index)]
            control: Json = {"sliders": sliders, "painting": role, "anchors": [], "references": None}
            if self._has_anchor(index):
                control["anchors"] = [
                    member.label.removeprefix(f"{member.input.parent}{os.sep}") for member in self._members
                ]
            if role and references.get_reference_declaration(self.batch, index):
                listed = references.list_references(self.batch, index, job)
                control["references"] = [{"id": key, "name": name} for key, (name, _) in listed.items()]
            if any(control.values()):
                is_skipped = index < len(step_details) and "skipped" in step_details[index]
                key = self.batch.step_keys[index]
                controls.append(control | {"key": key, "isSkipped": is_skipped, "hasLook": role == "mask"})
        return controls

    def read_edits(self) -> dict[str, StepEdit]:
        store, own = self.batch.corrections, self.result.find_correction()[1]
        members = [store.find(job.output, job.input)[1] for job in self._members]
        edits = {}
        for index, key in enumerate(self.batch.step_keys):
            step, edit = own.steps.get(key, StepCorrection()), StepEdit()
            if index == self.batch.pipeline.group_index:
                member_steps = [member.steps.get(key, StepCorrection()) for member in members]
                edit.parameters = {name: value for each in member_steps for name, value in each.parameters.items()}
                edit.anchor = next((position for position, each in enumerate(member_steps) if each.is_anchor), None)
            names = {spec.name for spec in self._list_specs(index)}
            edit.parameters = {k: v for k, v in (edit.parameters | step.parameters).items() if k in names}
            if role := self.get_painted_role(index):
                edit.strokes = [StrokeEdit(**vars(stroke)) for stroke in painting.get_strokes(store, step, role)]
            if (chosen := step.files.get(references.OWN_ROLE)) is not None:
                edit.reference = references.get_reference_id(chosen[0]) if chosen else "none"
            edits[key] = edit
        return edits

    def write_edits(self, edits: dict[str, StepEdit], shape: Sequence[int]) -> None:
        """`shape` is that of the image on which the strokes lie, at any scale."""
        current = self.read_edits()
        for key, edit in edits.items():
            index = self.batch.step_keys.index(validate_choice("step", key, self.batch.step_keys))
            specs = {spec.name: spec for spec in self._list_specs(index)}
            for name, value in edit.parameters.items():
                specs[validate_choice("parameter", name, list(specs))].validate(value)
            if edit == current[key]:
                continue
            own_parameters = dict(edit.parameters)
            if index == self.batch.pipeline.group_index:
                shared = {name: own_parameters.pop(name) for name in {"strength"} & own_parameters.keys()}
                self._write_members(index, shared, edit.anchor)
                own_parameters = own_parameters if self.result.is_product else shared
            self._write_own_step(index, edit, current[key], own_parameters, shape)

    def get_painted_role(self, index: int) -> painting.PaintedRole | None:
        roles = {each.role for each in self.batch.steps[index].operator.auxiliary_inputs}
        # Before a grouped step an image may have another geometry than the result, on which the user paints.
        if self.result.is_product or index < (self.batch.pipeline.group_index or 0):
            return None
        return next((role for role in painting.PAINTED_ROLES if role in roles), None)

    @property
    def _members(self) -> list[Job]:
        return self.batch.list_jobs(self.result)

    def _has_anchor(self, index: int) -> bool:
        declarations = self.batch.steps[index].operator.auxiliary_inputs
        return index == self.batch.pipeline.group_index and any(isinstance(each, Anchor) for each in declarations)

    def _list_specs(self, index: int) -> list[ParameterSpec]:
        specs, group_index = get_adjustable_specs(self.batch.steps[index].operator), self.batch.pipeline.group_index
        if self.result.is_product:
            return specs if index >= (group_index or 0) else []
        return [spec for spec in specs if spec.name == "strength" or index != group_index]

    def _write_members(self, index: int, parameters: dict[str, float], anchor: int | None) -> None:
        store, step_key, members = self.batch.corrections, self.batch.step_keys[index], self._members
        if anchor is not None:
            validate_index("anchor", anchor, len(members) * self._has_anchor(index))
        for position, job in enumerate(members):
            key, correction = store.find(job.output, job.input)
            is_anchor = None if anchor is None else position == anchor
            step = replace(correction.steps.get(step_key, StepCorrection()), parameters=parameters, is_anchor=is_anchor)
            changed = _replace_step(correction, step_key, step)
            if changed != correction:
                store.save(key, replace(changed, group_name=self.result.links.get("group_name")))

    def _write_own_step(
        self, index: int, edit: StepEdit, current: StepEdit, parameters: dict[str, float], shape: Sequence[int]
    ) -> None:
        store, step_key, job = self.batch.corrections, self.batch.step_keys[index], self.batch.get_job(self.result)
        key, correction = self.result.find_correction()
        step = correction.steps.get(step_key, StepCorrection())
        files, source, role, obsolete = dict(step.files), step.painting, self.get_painted_role(index), []
        if edit.reference != current.reference:
            for each in (references.OWN_ROLE, references.SHARED_ROLE):
                files.pop(each, None)
            files |= self._choose_reference(index, job, edit.reference)
        if edit.strokes != current.strokes:
            if not role:
                raise ArgumentError(f"strokes must be empty for {step_key}, got {len(edit.strokes)}")
            strokes = [Stroke(each.points, each.radius, each.color) for each in edit.strokes]
            batch_file = next(iter(job.auxiliary_files[index].get(role, ())), None)
            # Two steps of one recipe must not share a file.
            name = key if step_key == self.batch.steps[index].operator.name else f"{key}.{step_key}"
            if written := painting.write_painting(store, name, step, role, strokes, shape, batch_file):
                source, files[role] = written[0], [written[1]]
            else:
                source, obsolete = None, files.pop(role, [])
        step = replace(step, parameters=parameters, files=files, painting=source)
        store.save(key, _replace_step(correction, step_key, step))
        for name in obsolete:
            store.resolve_file(name).unlink(missing_ok=True)

    def _choose_reference(self, index: int, job: Job, identifier: str | None) -> dict[str, list[str]]:
        if identifier is None:
            return {}
        if not references.get_reference_declaration(self.batch, index):
            raise ArgumentError(f"reference must be null for {self.batch.step_keys[index]}, got {identifier!r}")
        if identifier == "none":
            return {references.OWN_ROLE: [], references.SHARED_ROLE: []}
        listed = references.list_references(self.batch, index, job)
        name, path = listed[validate_choice("reference", identifier, list(listed))]
        return {references.OWN_ROLE: [references.store_reference(self.batch, index, identifier, name, path)]}


def _replace_step(correction: Correction, key: str, step: StepCorrection) -> Correction:
    steps = correction.steps | {key: step}
    return replace(correction, steps={name: each for name, each in steps.items() if each != StepCorrection()})


def _describe_slider(spec: ParameterSpec, parameters: object) -> Json:
    value = getattr(parameters, spec.name, spec.default) or 0
    return {
        "name": spec.name,
        "help": spec.help,
        "batchValue": value,
        "minimum": spec.minimum if math.isfinite(spec.minimum) else min(value, -_UNBOUNDED_RANGE),
        "maximum": spec.maximum if math.isfinite(spec.maximum) else max(value, _UNBOUNDED_RANGE),
    }
