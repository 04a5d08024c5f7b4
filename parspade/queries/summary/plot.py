"""The summary as a slide: a row of steps for each pattern, beside its occurrences and those by chance."""

import itertools
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from parspade.model import notation
from parspade.queries.cohorts.plots import COLOURS, duration_text, figure_for
from parspade.queries.summary.result import USUAL_ROWS, SummaryResult

_GREY = "#666666"


def draw_summary(result: SummaryResult, path: Path | None) -> Figure:
    rows = result.table(limit=USUAL_ROWS).to_pylist()
    size, places = 13 if len(rows) <= 14 else 11, range(len(rows))
    with figure_for(path, 13.33, min(7.5, 1.8 + 0.5 * len(rows))) as figure:
        if not rows:
            figure.text(0.5, 0.5, result.verdict, ha="center", va="center", fontsize=size, wrap=True)
            return figure
        figure.suptitle("The patterns least likely to be chance", x=0.015, ha="left", fontsize=18)
        figure.supxlabel(result.verdict, x=0.015, ha="left", fontsize=10, color=_GREY)
        bars, times, steps = figure.subplots(1, 3, sharey=True, width_ratios=(2.4, 1, 10))
        figure.set_layout_engine("constrained", w_pad=0.05, h_pad=0.08, rect=(0.011, 0.01, 0.98, 0.98))
        counts = [row["occurrences"] for row in rows]
        labels = [f"{row['occurrences']:,} ({row['expected']:,.0f})" for row in rows]
        bars.bar_label(bars.barh(places, counts, 0.6, color=COLOURS[0]), labels, padding=4, fontsize=size - 1)
        bars.barh(places, [row["expected"] for row in rows], 0.6, color="#BBBBBB")
        bars.set(xlim=(0, 2 * max(counts)), ylim=(len(rows) - 0.5, -0.5))
        for place, row in enumerate(rows):
            times.text(0, place, duration_text(row["median"], result.timestamps), va="center", size=size - 1)
        for axes, title in ((bars, "occurrences (by chance)"), (times, "typical time"), (steps, "steps")):
            axes.set_axis_off()
            axes.set_title(title, loc="left", fontsize=10, color=_GREY)
        figure.draw_without_rendering()  # settles the room that the steps have
        colours: dict[str, str] = {}
        palette = itertools.cycle(COLOURS)
        for place, row in enumerate(rows):
            texts = [_shortened(", ".join(step)) for step in row.get("names", row["pattern"])]
            colours |= {text: next(palette) for text in dict.fromkeys(texts) if text not in colours}
            _draw_steps(steps, place, texts, colours, size)
    return figure


def _shortened(text: str) -> str:
    return notation.escape(text if len(text) <= 60 else f"{text[:59]}…", notation.CONTROL)


def _draw_steps(axes: Axes, place: int, texts: list[str], colours: dict[str, str], size: int) -> None:
    """Each box hangs on the one before. Those that don't fit are counted."""
    style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": size, "in_layout": False}
    before: Any = axes.annotate("", (0, place), (0, 0), **style)
    for number, text in enumerate(texts):
        arrow = axes.annotate(
            "→" if number else "", (1, 0.5), (7 * bool(number), 0), before, color=_GREY, **style
        )
        look = {"boxstyle": "round,pad=0.3", "facecolor": to_rgba(colours[text], 0.2), "edgecolor": "none"}
        before = axes.annotate(text, (1, 0.5), (7, 0), arrow, bbox=look, **style)
        left = len(texts) - number
        if before.get_window_extent().x1 > axes.bbox.x1 - (left > 1) * 8 * size * axes.figure.dpi / 72:
            before.set(text=f"{left} more step{'s' * (left > 1)}", bbox=None, color=_GREY)
            return
