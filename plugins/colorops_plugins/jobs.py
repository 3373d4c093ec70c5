"""The jobs that hosts offer, derived from the operator registry."""

from contextlib import suppress
from dataclasses import dataclass

from colorops.errors import ColoropsError
from colorops.operators.registry import get_operator_names, get_operator_summary, load_operator


@dataclass(frozen=True)
class Job:
    """An operator that needs at most one file besides its inputs."""

    command: str
    summary: str
    file_flag: str
    """The flag of that file, such as "--to", or no text if there is none."""
    is_file_required: bool
    needs_raw_input: bool


def list_jobs() -> list[Job]:
    """Return a job for each operator that can be imported and has no required option that a host cannot supply."""
    from colorops.operators.auxiliary import ImageSet

    jobs = []
    for name in get_operator_names():
        if name in ("convert", "split"):  # the hosts have export options of their own, and expect one result a file
            continue
        with suppress(ColoropsError, TypeError):
            operator = load_operator(name)
            operator.Parameters()  # raises TypeError if a parameter has no default
            required = [each for each in operator.auxiliary_inputs if each.required]
            offered = required or [each for each in operator.auxiliary_inputs if isinstance(each, ImageSet)]
            if len(required) <= 1:
                flag = f"--{offered[0].flag}" if offered else ""
                jobs.append(Job(name, get_operator_summary(name), flag, bool(required), operator.raw_policy == "only"))
    return jobs
