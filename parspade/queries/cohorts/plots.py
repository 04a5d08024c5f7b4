"""Funnels and contrasts as pictures."""

import io
import logging
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from parspade.model import notation
from parspade.model.arrays import to_arrow
from parspade.queries.formats.rendering import durations
from parspade.runtime.drafts import draft_of

if TYPE_CHECKING:
    from parspade.queries.cohorts.contrast import ContrastResult
    from parspade.queries.customers.funnel import FunnelResult

log = logging.getLogger(__name__)

_MOST_PATTERNS = 20
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C6D31", "#666666")
_MARKERS = "osD^vPX<>*hpd"


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has drawn something."""
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


@contextmanager
def figure_for(path: Path | None, width: float, height: float) -> Iterator[Figure]:
    # Users' labels are text, even between dollar signs.
    with rc_context(
        {"text.parse_math": False, "text.usetex": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = _ShownFigure(figsize=(width, min(height, 200)), layout="constrained")
        yield figure
        if path:
            with draft_of(path) as draft, warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                figure.savefig(draft, dpi=130)
            if any("missing from" in str(each.message) for each in caught):  # one for each character
                log.warning("The plot's font lacks some characters. Set font.family in your matplotlibrc.")


def _label(text: str, width: int = 44) -> str:
    return textwrap.fill(notation.escape(text, notation.CONTROL), width, max_lines=3, break_on_hyphens=False)


def duration_text(value: float, timestamps: bool) -> str:
    return durations(to_arrow(np.array([value])))[0].as_py() if timestamps else f"{value:g}"


def _legend(figure: Figure, handles: list[Any], sizes: dict[str, int]) -> None:
    labels = [f"{_label(name)} ({size:,})" for name, size in sizes.items()]
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(sizes), 4), frameon=False)


def draw_funnel(result: "FunnelResult", path: Path | None) -> Figure:
    rows, cohorts = result.table().to_pylist(), len(result.sizes)
    steps, has_shares = len(rows) // cohorts, "frequency" in rows[0]
    measure = "frequency" if has_shares else result.counted
    with figure_for(path, 10, 1.4 + steps * (0.25 + 0.3 * cohorts)) as figure:
        axes, handles = figure.subplots(), []
        for cohort in range(cohorts):
            own = rows[cohort * steps : (cohort + 1) * steps]
            places = np.arange(steps) + 0.8 * ((cohort + 0.5) / cohorts - 0.5)
            lengths = [row[measure] or 0 for row in own]
            handles.append(axes.barh(places, lengths, 0.72 / cohorts, color=COLOURS[cohort % len(COLOURS)]))
            axes.bar_label(handles[-1], [_arrival(row, result) for row in own], padding=4, fontsize=9)
        events = rows[-1].get("names", rows[-1]["pattern"])
        axes.set_yticks(
            range(steps), [_label(f"{n}. {', '.join(event)}", 30) for n, event in enumerate(events, 1)]
        )
        axes.invert_yaxis()
        most = max(row[measure] or 0 for row in rows) or 1
        end = min(1, 1.1 * most) if has_shares else 1.1 * most
        axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= end])
        axes.set_xlim(0, 1.6 * most)  # room for the bars' labels
        axes.spines["bottom"].set_bounds(0, end)
        whole = "the cohort" if "cohort" in rows[0] else f"all {sum(result.sizes.values()):,} customers"
        axes.set_xlabel(f"share of {whole}" if has_shares else "occurrences that don't overlap")
        axes.set_title(
            "Customers who reach each step" if has_shares else "Occurrences of each step", loc="left"
        )
        if has_shares:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        if "cohort" in rows[0]:
            _legend(figure, handles, result.sizes)
    return figure


def _arrival(row: dict[str, Any], result: "FunnelResult") -> str:
    if row["median"] is None:
        return f"{row[result.counted]:,}"
    time = duration_text(row["median"], result.timestamps)
    return f"{row[result.counted]:,}: {row['share']:.1%} of the step before, median {time}"


def draw_contrast(result: "ContrastResult", path: Path | None) -> Figure:
    rows, names = result.table(limit=_MOST_PATTERNS, as_text=True).to_pylist(), list(result.sizes)
    labels = [_label(row.get("names", row["pattern"])) for row in rows]
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    with figure_for(path, 11, 2 + len(rows) * (0.2 + 0.16 * lines)) as figure:
        if not rows:
            figure.text(0.5, 0.5, textwrap.fill(result.verdict, 100), ha="center", va="center", fontsize=12)
            return figure
        rates, differences = figure.subplots(1, 2, sharey=True)
        places, handles = np.arange(len(rows)), []
        values = np.array([[row["rates"][name] for row in rows] for name in names])
        rates.hlines(places, values.min(0), values.max(0), color="#BBBBBB")
        for cohort, own in enumerate(values):
            marker, colour = _MARKERS[cohort % len(_MARKERS)], COLOURS[cohort % len(COLOURS)]
            handles += rates.plot(own, places, marker, color=colour, clip_on=False)
        rates.set_yticks(places, labels)
        rates.set(
            xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), xlabel="share of the cohort that has the pattern"
        )

        tested = rows[0]["p"] is not None
        differences.axvline(0, color="#666666", linewidth=0.8)
        if tested:
            differences.hlines(
                places, [row["low"] for row in rows], [row["high"] for row in rows], color="black"
            )
        differences.plot([row["difference"] for row in rows], places, "o", color="black")
        sides = (
            f"{_label(names[0])} less {_label(names[1])}"
            if len(names) == 2
            else "the named cohort less the rest"
        )
        differences.set_xlabel(sides + (", with 95% interval" if tested else ""))
        differences.secondary_yaxis("right").set_yticks(places, [_remark(row, len(names)) for row in rows])
        for axes in (rates, differences):
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.locator_params("x", nbins=6)
        shown = f"The first {len(rows)} of {len(result):,} listed. " if len(result) > len(rows) else ""
        figure.suptitle(_label(shown + result.verdict, 140), fontsize=10)
        _legend(figure, handles, result.sizes)
    return figure


def _remark(row: dict[str, Any], cohorts: int) -> str:
    remarks = [_label(row["cohort"])] if cohorts > 2 else []
    if row["p"] is not None:
        remarks.append(f"adjusted p {row['p_adjusted']:.2g}")
    return ", ".join(remarks)
