"""The files of a report. Nothing else in their folder is touched."""

import csv
import io
import json
import logging
import os
import tempfile
from dataclasses import asdict
from pathlib import Path

from parspade.errors import ParspadeError, import_extra
from parspade.scaling.projection import ASSUMPTIONS
from parspade.scaling.summary import Row, Summary, phase_names, recommended
from parspade.scaling.summary_text import as_text
from parspade.scaling.sweep import Workload

log = logging.getLogger(__name__)

_TEXT, _CSV, _JSON, _PLOT = _NAMES = ("scaling.txt", "scaling.csv", "scaling.json", "scaling.png")


def prepare_folder(folder: Path, overwrite: bool, inputs: list[Path]) -> None:
    """Fail before the long part if the report couldn't be written after it."""
    for file in (folder / name for name in _NAMES):
        if file.exists() and (file.is_dir() or any(map(file.samefile, inputs))):
            raise ParspadeError(f"{file} is an input or a folder, so the report can't go there. Change -o.")
        if os.path.lexists(file) and not overwrite:
            raise ParspadeError(f"{file} exists. Give another folder, or --overwrite to replace that report.")
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def write_report(folder: Path, overwrite: bool, summary: Summary, workload: Workload) -> None:
    def write(name: str, content: bytes) -> None:
        with (folder / name).open("xb") as file:
            file.write(content)

    for name in _NAMES if overwrite else ():
        (folder / name).unlink(missing_ok=True)
    write(_TEXT, as_text(summary).encode())
    write(_CSV, _as_csv(summary.rows).encode())
    write(_JSON, _as_json(summary, workload).encode())
    try:
        import_extra("matplotlib", "plot")
    except ParspadeError as error:
        log.warning("No plot was drawn. %s", error)
    else:
        from parspade.scaling.plot import as_png

        write(_PLOT, as_png(summary))
    log.info("The report is in %s.", folder)


def _as_csv(rows: list[Row]) -> str:
    records = [
        {
            name: value
            for name, value in vars(row).items()
            if name not in ("phases", "serial_phases", "lock_shares", "timeline")
        }
        | {f"{name}_seconds": row.phases.get(name) for name in phase_names(rows)}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def _as_json(summary: Summary, workload: Workload) -> str:
    rows = [vars(row) | {"timeline": [task._asdict() for task in row.timeline]} for row in summary.rows]
    best = {
        operation: (row := recommended(some)) and row.cores
        for operation, some in summary.by_operation().items()
    }
    facts = {"workload": asdict(workload), "projections_assume": ASSUMPTIONS}
    return (
        json.dumps(
            facts
            | vars(summary)
            | {"rows": rows, "costs": summary.costs._asdict(), "recommended_cores": best},
            indent=1,
        )
        + "\n"
    )
