"""Carrying a hint to the other scans of a batch: a search in the background, whose matches the user confirms."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from colorops.errors import ColoropsError, format_error
from colorops.review.catalog import Result
from colorops.review.editing import StrokeEdit
from colorops.review.presentation import Json
from colorops.review.similarity import Match, Scene, find_match

MAX_LISTED_MATCHES = 120
_MAX_RADIUS = 0.008


class Search:
    def __init__(
        self, source: Result, stroke: StrokeEdit, targets: Sequence[Result], describe: Callable[[Result], Scene]
    ) -> None:
        self.stroke, self.target_count, self.searched_count = stroke, len(targets), 0
        self.matches: dict[str, tuple[Match, tuple[int, ...]]] = {}
        """By the result's identifier, with the shape of its scan."""
        self.error: str | None = None
        self._is_cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(source, targets, describe), daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        self._is_cancelled.set()
        self._thread.join()

    def describe(self) -> Json:
        is_finished = not self._thread.is_alive()
        ranked = sorted(self.matches.copy().items(), key=lambda pair: -pair[1][0].similarity)[:MAX_LISTED_MATCHES]
        return {
            "searchedCount": self.searched_count,
            "targetCount": self.target_count,
            "isFinished": is_finished,
            "error": self.error,
            "matches": [{"id": key, "point": match.point, "isLikely": match.is_likely} for key, (match, _) in ranked],
        }

    def create_stroke(self, match: Match) -> StrokeEdit:
        """Return a small dab, which is enough to colour a whole object, and stays within one of any size."""
        radius = min(self.stroke.radius * min(match.scale, 1), _MAX_RADIUS)
        return StrokeEdit(points=[match.point], radius=radius, color=self.stroke.color)

    def _run(self, source: Result, targets: Sequence[Result], describe: Callable[[Result], Scene]) -> None:
        try:
            scene, point = describe(source), self.stroke.points[len(self.stroke.points) // 2]
            for target in targets:
                if self._is_cancelled.is_set():
                    return
                with suppress(ColoropsError, OSError):  # a scan that is gone has no match
                    other = describe(target)
                    if match := find_match(scene, point, other):
                        self.matches[target.id] = match, other.shape
                self.searched_count += 1
        except Exception as error:
            self.error = format_error(error)
