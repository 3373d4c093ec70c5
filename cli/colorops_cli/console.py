"""The output of a batch command: a progress bar on a terminal, and plain lines elsewhere."""

import logging
import re
import sys
from pathlib import Path
from typing import Any, Self

from colorops.batch.options import Progress
from colorops.batch.report import Item, Report

_CLEAR_LINE = "\r\x1b[2K"


def escape_control_characters(text: str) -> str:
    """Keep a file name from controlling the terminal or from faking a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


class Console(Progress):
    def __init__(self, *, quiet: bool, dry_run: bool) -> None:
        self.quiet, self.dry_run = quiet, dry_run
        self.is_terminal = sys.stderr.isatty()
        self.bar: Any = None
        self.position = self.total = 0
        self.handler = logging.StreamHandler()

    def __enter__(self) -> Self:
        self.handler.setFormatter(logging.Formatter(_CLEAR_LINE * self.is_terminal + "%(message)s"))
        logging.getLogger("colorops").addHandler(self.handler)
        logging.getLogger("colorops").setLevel(logging.ERROR if self.quiet else logging.INFO)
        return self

    def __exit__(self, *error: object) -> None:
        logging.getLogger("colorops").removeHandler(self.handler)
        self._stop_bar()

    def phase(self, name: str, total: int) -> None:
        self._stop_bar()
        self.position, self.total = 0, total
        if self.is_terminal and not self.quiet:
            self.bar = _create_bar()
            self.bar.add_task(name, total=total)
            self.bar.start()

    def step(self) -> None:
        self.position += 1
        if self.bar:
            self.bar.update(self.bar.task_ids[0], completed=self.position, refresh=True)

    def item(self, item: Item) -> None:
        if item.error:
            self.print_error(f"Failed: {item.error}.")
        elif self.dry_run:
            print(escape_control_characters(_format_planned_item(item)))
        elif item.status == "done" and item.output and not self.is_terminal:
            self.print_message(f"[{self.position}/{self.total}] {item.input} -> {item.output}")
        for note in item.notes:
            self.print_message(f"Note: {item.input}: {note}.")

    def print_summary(self, report: Report, review: Path | None) -> None:
        self._stop_bar()
        for note in report.notes:
            self.print_message(note)
        for product in report.products:
            if product.status == "done":
                self.print_message(f"Wrote {product.output}.")
        if review and not self.dry_run:
            self.print_message(f"Open {review} to compare before and after.")
        counts = [f"{report.count('planned')} to do" if self.dry_run else f"{report.count('done')} done"]
        counts += [f"{report.count(status)} {status}" for status in ("skipped", "failed") if report.count(status)]
        if self.dry_run:
            self.print_message(f"Dry run: {', '.join(counts)}. Nothing was written.")
        elif any(item.output for item in report.items):
            self.print_message(f"{', '.join(counts)}. Results are in {report.out}")
        else:
            self.print_message(f"{', '.join(counts)}.")

    def print_message(self, line: str) -> None:
        if not self.quiet:
            self.print_error(line)

    def print_error(self, line: str) -> None:
        print(_CLEAR_LINE * self.is_terminal + escape_control_characters(line), file=sys.stderr, flush=True)
        if self.bar:
            self.bar.refresh()

    def _stop_bar(self) -> None:
        if self.bar:
            self.bar.stop()
            self.bar = None


def _format_planned_item(item: Item) -> str:
    if not item.output:
        return f"{item.input}: would only contribute to its group"
    if item.status == "skipped":
        return f"{item.input}: would skip {item.output}"
    files = [f"; {role}: {', '.join(names[:3])}{', ...' * (len(names) > 3)}" for role, names in item.details.items()]
    return f"{item.input}: would write {item.output}{''.join(files)}"


def _create_bar() -> Any:
    from rich import console, progress

    # It is redrawn at each step and not by a thread, whose presence would keep the workers from being forked.
    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        "left",
        console=console.Console(stderr=True),
        auto_refresh=False,
        speed_estimate_period=600,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
