"""Whether planted cascades are found in alarm streams, and what it costs to match patterns in them."""

import argparse
import logging
from functools import partial
from pathlib import Path

from alarms import alarms
from workbench import median_seconds, ms, run_sections, show

import parspade

COLUMNS = {"customer": "unit", "item": "tag", "occurrences": True, "max_window": "5m"}


def cascades(work: Path, options: argparse.Namespace) -> None:
    """Three streams of 180 days. The rank is that of the planted rule in `rules --then`."""
    rows = []
    for seed in range(3):
        made = alarms(seed=seed)
        for count in (200, 50, 20):
            lattice = parspade.mine(made.table, count, **COLUMNS)
            supports = {row["pattern"]: row["support"] for row in lattice.query(as_text=True).to_pylist()}
            for cascade, planted in made.planted.items():
                causes = lattice.rules(then=cascade[-1], as_text=True)["antecedent"].to_pylist()
                counted, rank = supports[" -> ".join(cascade)], causes.index(" -> ".join(cascade[:-1])) + 1
                rows.append([str(each) for each in (seed, count, cascade[-1], planted, counted, rank)])
    show(["seed", "minimum count", "outcome", "planted", "counted", "rank"], rows)


def matching(work: Path, options: argparse.Namespace) -> None:
    """All of a store's patterns in its own streams, against the mine that found them, on one core."""
    rows = []
    for days in (180, 1800):
        made, count = alarms(days), days // 6
        lattice = parspade.mine(made.table, count, n_jobs=1, **COLUMNS)
        patterns, cascade = lattice.query(), " -> ".join(next(iter(made.planted)))
        totals = lattice.match(patterns=patterns, totals=True, n_jobs=1)
        assert totals["occurrences"].equals(patterns["support"])
        calls = (
            partial(parspade.mine, made.table, count, **COLUMNS),
            partial(lattice.match, cascade, every=True),
            partial(lattice.match, patterns=patterns, totals=True),
        )
        times = [median_seconds(partial(call, n_jobs=1), options.repeats) for call in calls]
        rows.append([f"{len(made.table):,}", f"{len(patterns):,}", *map(ms, times)])
    show(["rows", "patterns", "mine", "match --every, one pattern", "match --totals, all of them"], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_sections(__doc__, {"cascades": cascades, "matching": matching})
