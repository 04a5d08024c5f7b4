"""A report as one picture. Whatever is projected is hatched, dashed or pale, and says so."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parspade.scaling.summary import OTHER, Row, Summary, phase_names

_COLOURS = {
    "start": "#777777",
    "read": "#E69F00",
    "index": "#F0E442",
    "compact": "#8C6D31",
    "search": "#0072B2",
    "phase1": "#56B4E9",
    "phase2": "#004466",
    "merge": "#009E73",
    "write": "#CC79A7",
    OTHER: "#BBBBBB",
}
_MEASURED, _PROJECTED = "#0072B2", "#D55E00"
_HATCH = "////"


def as_png(summary: Summary) -> bytes:
    operations = summary.by_operation()
    figure = Figure(figsize=(14, 0.4 + 6.5 * len(operations)), layout="constrained")
    figure.suptitle(f"parspade {summary.versions['parspade']} on {summary.describe_machine()}")
    for part, rows in zip(
        figure.subfigures(len(operations), squeeze=False).flat, operations.values(), strict=True
    ):
        _draw_operation(part, rows)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def _draw_operation(part: SubFigure, rows: list[Row]) -> None:
    part.suptitle(f"{rows[0].operation}: {rows[0].patterns:,} patterns", fontweight="bold")
    upper, lower = part.subfigures(2, height_ratios=(5, 4), squeeze=False).flat
    phases, speed_up, efficiency, memory = upper.subplots(1, 4, width_ratios=(5, 3, 3, 2))
    _draw_phases(phases, rows)
    _draw_speed_up(speed_up, rows)
    _draw_efficiency(efficiency, rows)
    _draw_memory(memory, [row for row in rows if not row.projected])
    widest = {row.kind: row for row in rows}.values()  # rows ascend by cores
    for axes, row in zip(lower.subplots(1, len(widest), squeeze=False).flat, widest, strict=True):
        _draw_timeline(axes, row)


def _draw_phases(axes: Axes, rows: list[Row]) -> None:
    names = phase_names(rows)
    for place, row in enumerate(rows):
        heights = [row.phases.get(name, 0.0) for name in names]
        axes.bar(
            place,
            heights,
            bottom=[sum(heights[:count]) for count in range(len(names))],
            color=[_colour(name) for name in names],
            hatch=_HATCH if row.projected else None,
            edgecolor="white",
            linewidth=0,
        )
    keys = [Patch(color=_colour(name), label=name) for name in reversed(names)]
    if any(row.projected for row in rows):
        keys.append(Patch(facecolor="grey", edgecolor="white", hatch=_HATCH, label="projected"))
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    axes.set_xticks(range(len(rows)), [str(row.cores) for row in rows])
    axes.set(title="Time by phase", xlabel="cores", ylabel="seconds")
    axes.set_ylim(0, 1.05 * max(row.seconds for row in rows))


def _draw_speed_up(axes: Axes, rows: list[Row]) -> None:
    cores = [row.cores for row in rows]
    axes.plot(cores, cores, ":", color="grey", label="ideal")
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    _draw_curves(axes, rows, "speed_up", "Speed-up")


def _draw_efficiency(axes: Axes, rows: list[Row]) -> None:
    _draw_curves(axes, rows, "efficiency", "Efficiency")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(0, 1.05 * max(row.efficiency for row in rows))


def _draw_curves(axes: Axes, rows: list[Row], figure: str, title: str) -> None:
    for kind, style, colour, fill in (
        ("measured", "o-", _MEASURED, None),
        ("projected", "s--", _PROJECTED, "none"),
    ):
        if shown := [row for row in rows if row.kind == kind]:
            values = [getattr(row, figure) for row in shown]
            axes.plot([row.cores for row in shown], values, style, color=colour, mfc=fill, label=kind)
    axes.set_xscale("log", base=2)
    counts = sorted({row.cores for row in rows})
    axes.set_xticks(counts, map(str, counts))
    axes.set(title=title, xlabel="cores")
    axes.legend(frameon=False, fontsize="small")


def _draw_memory(axes: Axes, rows: list[Row]) -> None:
    axes.bar([str(row.cores) for row in rows], [(row.peak_bytes or 0) >> 20 for row in rows], color=_MEASURED)
    axes.set(title="Peak memory", xlabel="cores, measured", ylabel="private MB, all processes")


def _draw_timeline(axes: Axes, row: Row) -> None:
    lanes = [int(task.worker) for task in row.timeline]
    for lane in set(lanes):
        tasks = [task for task, place in zip(row.timeline, lanes, strict=True) if place == lane]
        # Two shades tell neighbouring tasks apart, where outlines would hide the short ones.
        shades = (0.65, 0.4) if row.projected else (1.0, 0.7)
        axes.broken_barh(
            [(task.start, task.end - task.start) for task in tasks],
            (lane - 0.4, 0.8),
            facecolors=[(_colour(task.phase), shades[place % 2]) for place, task in enumerate(tasks)],
        )
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(
        xlim=(0, row.seconds), ylim=(max(lanes, default=1) + 0.6, 0.4), xlabel="seconds", ylabel="worker"
    )
    axes.set_title(f"Tasks with -j {row.cores}, {row.kind}", color=_PROJECTED if row.projected else "black")


def _colour(phase: str) -> str:
    return _COLOURS.get(phase, "#666666")
