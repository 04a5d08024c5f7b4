"""What an update is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parspade.errors import UsageError
from parspade.model.intent import Intent
from parspade.model.keywords import file_path, split_keywords
from parspade.model.labels import clean_customer_ids, several
from parspade.model.settings import Threshold
from parspade.reading.finding import regular_files
from parspade.reading.input_options import InputOptions
from parspade.reading.side_files import read_ids
from parspade.runtime.run import RunOptions
from parspade.updating.moves import Moves

# Gets the patterns that entered and left. That is before the commit, after which a retry can't tell.
MovesWriter = Callable[[Moves, Moves], None]


@dataclass(frozen=True)
class UpdateRequest:
    source: Any
    options: InputOptions
    run_options: RunOptions
    threshold: Threshold | None
    forget: tuple[str, ...]
    expire_before: object
    intent: Intent
    keep_going: bool
    dry_run: bool
    retract: tuple[str, ...]
    record_moves: MovesWriter | None


def parse_request(
    source: Any,
    moves_writer: Callable[[Path, list[Path | None]], MovesWriter],
    *,
    min_support: Any,
    forget: object,
    forget_file: object,
    expire_before: object,
    changes: object,
    intent: Intent,
    keep_going: bool,
    dry_run: bool,
    retract: object,
    **options: Any,
) -> UpdateRequest:
    """From the keywords of `Lattice.update`."""
    if intent.corrects and source is None:
        raise UsageError(
            f"--{'sync' if intent.sync else 'replace'} needs the corrected files or their folder as input."
        )
    run_options, input_options = split_keywords(options, RunOptions, InputOptions)
    ids_file = None if forget_file is None else file_path("forget_file", forget_file)
    listed = read_ids(ids_file) if ids_file else []
    record_moves = None
    if changes is not None:
        record_moves = moves_writer(file_path("changes", changes), [ids_file, *(regular_files(source) or ())])
    return UpdateRequest(
        source=source,
        options=input_options,
        run_options=run_options,
        threshold=None if min_support is None else Threshold.parse(min_support),
        forget=tuple(dict.fromkeys(filter(None, clean_customer_ids([*several(forget), *listed])))),
        expire_before=expire_before,
        intent=intent,
        keep_going=keep_going,
        dry_run=dry_run,
        retract=tuple(map(str, several(retract))),
        record_moves=record_moves,
    )
