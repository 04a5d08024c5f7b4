"""Which answers have a plot, and in which formats."""

from pathlib import Path
from typing import TYPE_CHECKING

from parspade.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from parspade.queries.results import Result


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"Can't draw {path}. End its name with .png, .svg or .pdf.")


def draw(result: "Result", path: Path | None) -> "Figure":
    from parspade.queries.cohorts import contrast, plots
    from parspade.queries.customers.funnel import FunnelResult
    from parspade.queries.summary.plot import draw_summary
    from parspade.queries.summary.result import SummaryResult

    check_picture(path)
    if isinstance(result, FunnelResult):
        return plots.draw_funnel(result, path)
    if isinstance(result, contrast.ContrastResult):
        return plots.draw_contrast(result, path)
    if isinstance(result, SummaryResult) and not result.columns.keys() & {"listed", "times"}:
        return draw_summary(result, path)
    raise UsageError("Only a funnel, a contrast, and a summary without --every or --all have a plot.")
