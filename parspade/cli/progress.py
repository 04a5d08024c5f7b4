"""Progress on stderr: a bar with an estimate on a terminal, and a plain line now and then in a job's log."""

import sys
import time
from typing import Any, Self

_BAR_AFTER_SECONDS = 0.5
_LOG_EVERY_SECONDS = 10
_DOING = {
    "compile": "Compiling kernels",
    "read": "Reading",
    "index": "Building idlists",
    "search": "Searching",
    "phase1": "Phase 1",
    "phase2": "Phase 2",
    "changes": "Listing changes",
    "write": "Writing",
    "cut": "Cutting histories",
    "count": "Counting",
    "summary": "Choosing patterns",
}


class ProgressDisplay:
    def __init__(self) -> None:
        self._began = self._phase_began = self._logged = time.monotonic()
        self._phase, self._patterns = "", 0
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None

    def __call__(self, phase: str, done: float | None, patterns: int) -> None:
        now, new_phase = time.monotonic(), phase != self._phase
        if new_phase or patterns < self._patterns:  # under --closed or --top, a search may start again
            self._phase, self._phase_began = phase, now
        self._patterns = patterns
        if phase == "done":  # the answer is printed next
            return self.__exit__()
        details = [f"{patterns:,} patterns"] if patterns else []
        if done is not None and 0.02 < done < 0.999 and now - self._phase_began > 1:
            details.append(f"about {duration((now - self._phase_began) * (1 - done) / done)} left")
        if sys.stderr.isatty():
            # Reading reports nothing until it ends, so it can't wait to see whether it is slow.
            if phase in ("compile", "read") or now - self._began > _BAR_AFTER_SECONDS:
                self._draw(_DOING.get(phase, phase.capitalize()), done, ", ".join(details), new_phase)
        elif now - self._logged > (2 if new_phase else _LOG_EVERY_SECONDS):
            self._logged = now
            share = [] if done is None else [f"{done:.{int(done < 0.1)}%}"]
            line = ", ".join([_DOING.get(phase, phase.capitalize()), *share, *details])
            print(f"[{duration(now - self._began)}] {line}", file=sys.stderr, flush=True)

    def _draw(self, doing: str, done: float | None, details: str, new_phase: bool) -> None:
        if self._bar is None:
            from rich import console, progress

            columns = (
                "{task.description}",
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                "{task.fields[details]}",
            )
            self._bar = progress.Progress(
                *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.start()
        if new_phase or not self._bar.task_ids:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
            self._bar.add_task(doing, total=None, details="")
        self._bar.update(
            self._bar.task_ids[0], total=None if done is None else 1, completed=done or 0, details=details
        )


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
