"""What the page shows of a store as a whole."""

from dataclasses import asdict
from typing import Any

import numpy as np

from parspade.explore.command import as_options
from parspade.lattice import Lattice
from parspade.model.arrays import to_numpy
from parspade.model.settings import Constraints

_PLOT_POINTS = 240


def overview(lattice: Lattice) -> dict[str, Any]:
    manifest = lattice.snapshot.manifest
    return {
        "store": str(lattice.path),
        "updated": manifest.updated,
        "customers": lattice.customers,
        "patterns": len(lattice),
        "min_support": str(manifest.threshold),
        "min_count": lattice.min_count,
        "occurrences": manifest.constraints.occurrences,
        "closed": manifest.constraints.closed,
        "constraints": _constraints(manifest.constraints),
        "plot": _plot(lattice),
    }


def condensed_counts(lattice: Lattice) -> dict[str, int]:
    """Counting these also works out the lattice's links, so that the filter needn't wait for them."""
    return {"closed": len(lattice.select(closed=True)), "maximal": len(lattice.select(maximal=True))}


def _constraints(limits: Constraints) -> list[str]:
    defaults = asdict(Constraints())
    return as_options({name: value for name, value in asdict(limits).items() if value != defaults[name]})


def _plot(lattice: Lattice) -> list[list[int]]:
    """Pairs of a support and the number of patterns that reach it, evenly spread on a log scale."""
    table = lattice.support_counts()
    if not len(table):
        return []
    supports, counts = (to_numpy(table[name].combine_chunks()) for name in ("support", "patterns"))
    stops = np.unique(np.geomspace(lattice.min_count, supports[-1], _PLOT_POINTS).round().astype(np.int64))
    return np.column_stack((stops, counts[supports.searchsorted(stops)])).tolist()
