"""Planning a batch: which output each input gets, and on which files it depends. No image is decoded."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from colorops.batch import naming
from colorops.batch.destinations import check_destinations
from colorops.batch.job import AuxiliaryFiles, Job, Parts, Program
from colorops.batch.options import Options
from colorops.batch.report import Item
from colorops.batch.scan import InputScanner
from colorops.errors import ColoropsError, UsageError, format_error
from colorops.files.delivery import validate_delivery
from colorops.files.formats import (
    TIFF,
    WRITABLE,
    detect_format,
    get_format_by_suffix,
    get_output_format,
)
from colorops.files.read import read_page_count
from colorops.files.write import Encoding
from colorops.operators.auxiliary import Resolution, SearchContext, is_raw_file
from colorops.operators.outputs import GroupOutput
from colorops.operators.parameters import validate_path
from colorops.operators.step import Step
from colorops.validation import validate_choice, validate_integer


@dataclass
class Plan:
    """The jobs of a batch."""

    output_directory: Path
    inputs: list[Path]
    resolutions: list[dict[str, Resolution]]
    """For each step, by role."""
    group_outputs: list[tuple[GroupOutput, Path]]
    jobs: list[Job] = field(default_factory=list)
    failures: list[Item] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    protected_ids: set[tuple[int, int]] = field(default_factory=set)

    def is_protected(self, path: Path) -> bool:
        """Whether `path` is an input or an auxiliary file, under any of its names."""
        return _get_file_id(path) in self.protected_ids


def create_encoding(options: Options, output_name: Path | None = None) -> tuple[Encoding, str | None]:
    """Validate the output options. Return the encoding and its suffix; without a suffix each input sets the format."""
    suffix = None if options.format is None else f".{str(options.format).lower().lstrip('.')}"
    for name in filter(None, (suffix, output_name.suffix if output_name else None)):
        if not any(name.lower() in format.suffixes for format in WRITABLE):
            validate_choice("format", name[1:], [format.suffixes[0][1:] for format in WRITABLE])
    if output_name and suffix and get_format_by_suffix(suffix) is not get_format_by_suffix(output_name.suffix):
        raise UsageError(f"{output_name} and --format {options.format} disagree. Leave out --format")
    suffix = output_name.suffix if output_name else suffix
    format = get_format_by_suffix(suffix or "") or TIFF
    depth = None if options.depth is None else validate_choice("depth", options.depth, (8, 16))
    if depth == 16 and not format.has_16_bits:
        raise UsageError(f"{format.name} holds only 8 bits. Use --format tif or png for --depth 16")
    quality = 95 if options.quality is None else validate_integer("quality", options.quality, 1, 100)
    max_size = None if options.max_size is None else validate_integer("max-size", options.max_size, 1)
    strip = None if options.strip is None else validate_choice("strip", options.strip, ("gps", "all"))
    profile = validate_delivery(options.profile, max_size, strip)
    return Encoding(format, depth, quality, profile, max_size, strip), suffix


def create_plan(program: Program, paths: Sequence[Path], options: Options, parts: Parts | None = None) -> Plan:
    """Raises `UsageError` if the call is invalid as a whole. Writes nothing.

    With `parts`, each part gets a job, and has the auxiliary files that are named after it.
    """
    paths = [*paths, *_list_implied_inputs(program)]
    if not paths:
        raise UsageError("no input was given. Name images, or a directory of them")
    if options.jobs is not None:
        validate_integer("jobs", options.jobs, 1)
    default = naming.get_default_directory(paths[0], program.directory_name)
    destination = default if options.out is None else validate_path("out", options.out)
    output_name = destination if naming.is_image_name(destination) and options.out is not None else None
    output_directory = destination.parent if output_name else destination
    encoding, suffix = create_encoding(options, output_name)
    group_outputs = [(o, o.get_path(value, output_directory)) for step in program.steps for o, value in step.outputs]

    scanner = InputScanner(destination)
    found = scanner.scan(paths, recursive=options.recursive)
    # A shell's * also names the group outputs of the previous run.
    group_paths = {os.path.abspath(path) for _, path in group_outputs}
    found = {p: sub for p, sub in found.items() if not (os.path.abspath(p) in group_paths and scanner.find_records(p))}
    inputs = _select_inputs(program, found)
    if not inputs:
        hint = "Check the name" if options.recursive else "Add -r if they are in subdirectories"
        raise UsageError(f"no images for {program.owner} in {', '.join(map(str, paths[:3]))}. {hint}")
    if output_name and len(inputs) > 1:
        raise UsageError(f"{output_name} names one result, but there are {len(inputs)} inputs. Give -o a directory")

    def scan_trees(paths: Sequence[Path]) -> Mapping[Path, Path]:
        return InputScanner(destination).scan(paths, recursive=True)

    output_format = encoding.format if suffix else None
    plan = Plan(output_directory, list(inputs), [], group_outputs)
    subjects: list[tuple[Job, Path]] = []  # each job, with the path by which its auxiliary files are found
    for input_path, subdirectory in inputs.items():
        try:
            job = _create_job(input_path, output_directory / subdirectory, encoding, suffix)
        except Exception as error:
            plan.failures.append(Item.failure(input_path, format_error(error)))
            continue
        for page_job in _split_pages(program, replace(job, output=output_name or job.output)):
            subjects += [(page_job, input_path)] if parts is None else _split_parts(page_job, parts, plan)
    named_inputs = inputs if parts is None else {subject: inputs[job.input] for job, subject in subjects}
    context = SearchContext(
        named_inputs, options.recursive, destination, scan_trees, output_format, bool(encoding.max_size)
    )
    resolutions = plan.resolutions = [_resolve_files(step, context) for step in program.steps]
    jobs: list[Job] = []
    for job, subject in subjects:
        try:
            jobs.append(replace(job, auxiliary_files=_get_auxiliary_files(program, plan, subject)))
        except ColoropsError as error:
            plan.failures.append(Item(job.input, None, "failed", f"{job.label}: {error}"))
    for step in program.steps:
        with step.add_error_context():
            step.operator.validate_input_count(len(jobs) + len(plan.failures))

    all_resolutions = [resolution for by_role in resolutions for resolution in by_role.values()]
    file_tuples = {id(files): files for each in all_resolutions for files in each.files.values()}  # most are shared
    used_files = {path for files in file_tuples.values() if isinstance(files, tuple) for path in files}
    protected = used_files.union(found, program.protected, *(each.protected for each in all_resolutions))
    plan.protected_ids = set(filter(None, map(_get_file_id, protected)))
    outputs = naming.disambiguate_outputs([job.input for job in jobs], [job.output for job in jobs])
    for job, output in zip(jobs, outputs, strict=True):
        if plan.is_protected(output):
            reason = f"its result would replace the input {output}. Choose another -o"
            plan.failures.append(Item.failure(job.input, reason))
        else:
            plan.jobs.append(replace(job, output=output))
    check_destinations(plan, options)

    own_outputs = {*outputs, *(path for _, path in group_outputs)}
    if skipped := [path for path in scanner.skipped_results if path not in own_outputs]:
        plan.notes.append(f"Earlier results are not taken as inputs, unless they are named: {_join_paths(skipped)}.")
    if unused := sorted({path for each in all_resolutions for path in each.expected} - used_files - set(inputs)):
        plan.notes.append(f"Not used, because no input has the same name: {_join_paths(unused)}.")
    return plan


def _list_implied_inputs(program: Program) -> list[Path]:
    paths = []
    for step in program.steps:
        for declaration in step.operator.auxiliary_inputs:
            with step.add_error_context(declaration.flag):
                paths += declaration.list_inputs(step.paths[declaration.flag])
    return paths


def _select_inputs(program: Program, found: dict[Path, Path]) -> dict[Path, Path]:
    if program.steps[0].operator.raw_policy == "only":
        found = {path: subdirectory for path, subdirectory in found.items() if is_raw_file(path)}
    # A reference that lies among the inputs is not one of them.
    references = {
        os.path.realpath(path)
        for step in program.steps
        for declaration in step.operator.auxiliary_inputs
        if declaration.is_repeatable
        for path in step.paths[declaration.flag]
    }
    return {p: sub for p, sub in found.items() if not references or os.path.realpath(p) not in references} or found


def _resolve_files(step: Step, context: SearchContext) -> dict[str, Resolution]:
    resolutions = {}
    for declaration in step.operator.auxiliary_inputs:
        with step.add_error_context(declaration.flag):
            resolutions[declaration.role] = declaration.resolve(step.paths[declaration.flag], context)
    return resolutions


def _create_job(input_path: Path, directory: Path, encoding: Encoding, suffix: str | None) -> Job:
    input_format = detect_format(input_path)
    if suffix is None:
        encoding = replace(encoding, format=get_output_format(input_format))
        keeps_suffix = input_path.suffix.lower() in encoding.format.suffixes
        suffix = input_path.suffix if keeps_suffix else encoding.format.suffixes[0]
    stem = input_path.stem if get_format_by_suffix(input_path.suffix) else input_path.name
    pages = range(read_page_count(input_path) if input_format is TIFF else 1)
    return Job(input_path, pages, naming.truncate_filename(directory, stem, suffix), encoding, ())


def _get_auxiliary_files(program: Program, plan: Plan, subject: Path) -> list[AuxiliaryFiles]:
    auxiliary_files: list[AuxiliaryFiles] = []
    for step, resolutions in zip(program.steps, plan.resolutions, strict=True):
        by_role = {role: resolution.files.get(subject, ()) for role, resolution in resolutions.items()}
        replaced_roles = {each.replaces for each in step.operator.auxiliary_inputs if by_role[each.role]}
        auxiliary_files.append({r: _raise_if_error(f) for r, f in by_role.items() if r not in replaced_roles})
    return auxiliary_files


def _raise_if_error(files: tuple[Path, ...] | ColoropsError) -> tuple[Path, ...]:
    if isinstance(files, ColoropsError):
        raise files
    return files


def _split_pages(program: Program, job: Job) -> list[Job]:
    """Give each page an output of its own, if the format has no pages or if the pages are members of a group."""
    are_members = any(step.operator.is_grouped and step.operator.splits_pages for step in program.steps)
    if len(job.pages) == 1 or (job.encoding.format is TIFF and not (are_members or program.is_splitting)):
        return [job]
    return [
        replace(job, pages=range(page, page + 1), output=naming.add_name_tag(job.output, str(page + 1)), is_split=True)
        for page in job.pages
    ]


def _split_parts(job: Job, parts: Parts, plan: Plan) -> list[tuple[Job, Path]]:
    found = parts.get((job.input, job.pages.start), [])
    if isinstance(found, str):
        plan.failures.append(Item(job.input, None, "failed", f"{job.label}: {found}"))
        return []
    subject = naming.add_name_tag(job.input, str(job.pages.start + 1)) if job.is_split else job.input
    return [
        (
            replace(job, output=naming.add_name_tag(job.output, str(number)), part=part, part_number=number),
            naming.add_name_tag(subject, str(number)),
        )
        for number, part in enumerate(found, 1)
    ]


def _join_paths(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths[:5])) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


def _get_file_id(path: Path) -> tuple[int, int] | None:
    """Return a value that is equal for all names of one file, through links and letter case."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
