"""What a query may use: the run options of a handle, and one workspace for the arrays that it keeps."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from parspade.model.reports import Report
from parspade.runtime.caller import cores_for
from parspade.runtime.resources import temporary_parent, usable_memory
from parspade.runtime.run import LEAST_BYTES, Run, RunOptions
from parspade.runtime.workspace import Workspace

_NAMES = [field.name for field in fields(RunOptions)]
_TRIFLE_BYTES = 30 << 20  # fit under any limit


class Allowance:
    def __init__(self, options: RunOptions | None = None) -> None:
        self.options = options or RunOptions()
        self._expected, self._has_run = 0.0, False

    def changed(self, keywords: dict[str, Any]) -> "Allowance":
        """With the run options among `keywords`, which are taken out of them."""
        given = {name: keywords.pop(name) for name in _NAMES if name in keywords}
        if not given:
            return self
        allowance = Allowance(replace(self.options, **given))
        allowance.workspace  # noqa: B018  (refuses wrong options now, whether or not the query needs them)
        return allowance

    @cached_property
    def workspace(self) -> Workspace:
        """For arrays in this process. It needs no run, and its files have no names."""
        # A small query fits in less than a search needs, so only a limit that was given can be too low.
        limit = self.options.memory_limit
        limit = max(usable_memory(), LEAST_BYTES) if limit is None else limit
        options = replace(self.options, memory_limit=limit, n_jobs=1)
        workspace = Run(options, Report()).workspace(temporary_parent())
        workspace.shared, workspace.threads = None, cores_for(self.options.n_jobs)
        return workspace

    def expect(self, size: float) -> None:
        """Note that a query's arrays may take so many bytes."""
        self._expected = max(self._expected, size)

    def spilling(self) -> AbstractContextManager[None]:
        """Around any step of a query that makes arrays over a tree or over histories."""
        return self.workspace.spilling(self._expected) if self._expected > _TRIFLE_BYTES else nullcontext()

    @contextmanager
    def running(self, units: tuple[str, ...] = (), **changes: Any) -> Iterator[tuple[Run, Path]]:
        """A run for tasks, and a temporary folder that its workers see."""
        run = Run(replace(self.options, **changes), Report(), units, quiet=self._has_run)
        self._has_run = True
        with run.temporary_folder() as folder, run:
            yield run, folder
            run.show("done")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A handle may be unpickled on another machine, where these limits mean nothing."""
        return Allowance, ()
