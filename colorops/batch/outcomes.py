"""Collecting the outcomes of a batch into its report."""

from colorops.batch.job import Job, Program
from colorops.batch.options import Progress
from colorops.batch.plan import Plan
from colorops.batch.report import Item, Report
from colorops.batch.resume import Entry


class Outcomes:
    def __init__(self, program: Program, plan: Plan, progress: Progress) -> None:
        self.program, self.plan, self.progress = program, plan, progress
        self.items: list[tuple[int, Item]] = []
        """With the index of the job, or -1 if there is none."""
        self.products: list[Item] = []
        self.notes = list(plan.notes)
        self._job_indices = {job.output: index for index, job in enumerate(plan.jobs)}

    def add_failure(self, job: Job, reason: str) -> None:
        self.add_result(Item(job.input, None, "failed", f"{job.label}: {reason}"), job)

    def add_result(self, item: Item, job: Job | Entry | None = None) -> None:
        self.items.append((self._job_indices[job.output] if job else -1, item))
        self.progress.item(item)

    def add_product(self, item: Item) -> None:
        self.products.append(item)
        self.progress.item(item)

    def add_outcome(self, item: Item, entry: Entry) -> None:
        if entry.kind:
            self.add_product(item)
        else:
            self.add_result(item, entry)

    def create_report(self, interrupted: bool = False) -> Report:
        positions = {path: index for index, path in enumerate(self.plan.inputs)}
        items = [item for _, item in sorted(self.items, key=lambda pair: (positions[pair[1].input], pair[0]))]
        finished = [item for item in items if item.status in ("done", "skipped")]
        notes, operators = list(self.notes), [step.operator for step in self.program.steps]
        names = [(item.output if item.output and self.program.is_splitting else item.input).name for item in finished]
        steps = list(zip(names, (item.details.get("steps", [item.details]) for item in finished), strict=True))
        for index, operator in enumerate(operators):
            # A result that was retouched may date from another version of the recipe, or of the operator.
            results = [(name, each[index]) for name, each in steps if len(each) == len(operators)]
            notes += operator.summarize([(name, details) for name, details in results if "skipped" not in details])
        return Report(self.program.command, self.plan.output_directory, items, self.products, notes, interrupted)
