"""A report as text."""

from collections.abc import Iterator

from parspade.scaling.projection import ASSUMPTIONS
from parspade.scaling.summary import LEAST_EFFICIENCY, Row, Summary, phase_names, recommended


def as_text(summary: Summary) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in summary.versions.items())
    lines = [
        summary.describe_machine(),
        versions,
        f"Seconds are those of the median run of {summary.repeats}.",
    ]
    for operation, rows in summary.by_operation().items():
        lines += ["", f"{operation}: {rows[0].patterns:,} patterns, identical in every run", *_times(rows)]
        lines += _notes(rows)
        serial = sorted(rows[-1].serial_phases.items(), key=lambda stage: -stage[1])
        lines.append(
            "Seconds that stay serial: "
            + ", ".join(f"{name} {seconds:.2f}" for name, seconds in serial)
            + "."
        )
        if best := recommended(rows):
            lines.append(
                f"Recommended: -j {best.cores} ({best.kind}), the fastest of these that is at least "
                f"{LEAST_EFFICIENCY:.0%} efficient."
            )
        else:
            load = max(row.load for row in rows)
            lines.append(
                f"No core count is recommended: other programs took up to {load:.0%} of these runs' cores. "
                "Run it again on an idle machine, or in a job with cores of its own."
            )
        if projected := [row for row in rows if row.projected]:
            lines += ["", f"{operation}: the tasks behind the projections", *_tasks(projected)]
            shares = ", ".join(f"{stage} {share:.1%}" for stage, share in projected[-1].lock_shares.items())
            lines.append(f"Python's lock is held for this share of the tasks' time: {shares}.")
    if any(row.projected for row in summary.rows):
        lines += ["", "Projected rows are not measurements.", *(f"- {line}" for line in ASSUMPTIONS)]
        costs = summary.costs
        lines.append(
            f"A worker starts in {costs.worker_start:.2f} s. The main process hands out "
            f"{1 / costs.to_thread:,.0f} "
            f"tasks a second to threads, or {1 / costs.to_process:,.0f} to processes. The disk writes "
            f"{costs.disk_bytes_per_second / 2**20:,.0f} MB a second."
        )
    return "\n".join(lines) + "\n"


def _times(rows: list[Row]) -> list[str]:
    return _aligned(
        [
            {
                "cores": str(row.cores),
                "kind": row.kind,
                "workers": str(row.workers),
                "seconds": f"{row.seconds:.2f}",
                "range": f"{row.fastest_seconds:.2f}-{row.slowest_seconds:.2f}",
                "speed-up": f"{row.speed_up:.2f}",
                "efficiency": f"{row.efficiency:.0%}",
                "peak MB": "-" if row.peak_bytes is None else f"{row.peak_bytes >> 20:,}",
                "load": f"{row.load:.0%}",
                **{name: f"{row.phases.get(name, 0):.2f}" for name in phase_names(rows)},
            }
            for row in rows
        ]
    )


def _tasks(rows: list[Row]) -> list[str]:
    return _aligned(
        [
            {
                "cores": str(row.cores),
                "tasks": f"{row.tasks:,}",
                "largest task": f"{row.largest_task_share:.2%}",
                "work added by splitting": f"{row.added_work_share:+.1%}",
                "serial share on one core": f"{row.serial_share:.1%}",
            }
            for row in rows
        ]
    )


def _notes(rows: list[Row]) -> Iterator[str]:
    if any(row.workers < row.cores for row in rows):
        yield "Fewer workers than cores: a small job stays on one thread, and a memory limit caps workers."
    measured = {row.cores: row.seconds for row in rows if not row.projected}
    for row in rows:
        if row.projected and row.cores in measured:
            error = row.seconds / measured[row.cores] - 1
            yield f"On {row.cores} cores, the projected time differs from the measured one by {error:+.1%}."


def _aligned(records: list[dict[str, str]]) -> list[str]:
    lines = [list(records[0]), *(list(record.values()) for record in records)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)) for line in lines]
