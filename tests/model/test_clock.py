import json
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from parspade.errors import UsageError
from parspade.model.clock import LOCAL, NUMBER, ZONED, Clock
from parspade.reading.times.any_column import read_instant


@pytest.mark.parametrize(
    ("clock", "text", "ticks"),
    [
        (Clock(NUMBER), "5", 5),
        (Clock(NUMBER), "2.5", Fraction(5, 2)),
        (Clock(NUMBER, 2), "0.07", 7),
        (Clock(LOCAL), "30m", 1800),
        (Clock(LOCAL), "1h 30min", 5400),
        (Clock(LOCAL), "0", 0),
        (Clock(ZONED, 3), "1.5 days", 129_600_000),
        (Clock(LOCAL), "250ms", Fraction(1, 4)),
        (Clock(LOCAL, 1), str(timedelta(days=2, minutes=1, seconds=0.5)), 1_728_605),
        (Clock(LOCAL), "0 days 00:30:00", 1800),
    ],
)
def test_durations_are_exact(clock, text, ticks):
    assert clock.duration(text, "--max-gap") == ticks


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (LOCAL, "5", "needs a unit"),
        (NUMBER, "5d", "plain numbers"),
        *((LOCAL, text, "not a length of time") for text in ("-5d", "1M", "1y", "", "1h30", "nan")),
    ],
)
def test_bad_durations_name_the_option(kind, text, message):
    with pytest.raises(UsageError, match=f"--max-gap.*{message}"):
        Clock(kind).duration(text, "--max-gap")


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        (NUMBER, -3, "-3"),
        (NUMBER, 0.1, "0.1"),
        (LOCAL, date(1970, 1, 2), "86400"),
        (LOCAL, "1969-12-31 23:59:59.25", "-0.75"),
        (ZONED, "1970-01-01T01:00:00.000000001+01:00", "1e-9"),
        (ZONED, datetime(1970, 1, 1, 0, 1), "60"),
    ],
)
def test_instants_are_values(kind, value, expected):
    assert read_instant(value, Clock(kind, 3), None, "--expire-before") == Decimal(expected)


@pytest.mark.parametrize(
    ("kind", "value"),
    [(NUMBER, "2024-01-01"), (LOCAL, 5), (LOCAL, "01/02/2024"), (LOCAL, "2024-01-01T00:00Z")],
)
def test_instants_of_another_kind_are_refused(kind, value):
    with pytest.raises(UsageError, match="--expire-before"):
        read_instant(value, Clock(kind), None, "--expire-before")


def test_instants_may_be_written_as_in_the_log():
    assert read_instant("02/01/1970", Clock(LOCAL, 0, "day-first"), None, "") == 86400
    assert read_instant("1970|02", Clock(LOCAL), "%Y|%d", "") == 86400
    assert read_instant(1500, Clock(ZONED), "unix-ms", "") == Decimal("1.5")


def test_ticks_are_shown_as_times():
    ticks = np.array([15])
    assert Clock(NUMBER).to_arrow(ticks).to_pylist() == [15]
    assert Clock(NUMBER, 1).to_arrow(ticks).to_pylist() == [1.5]
    assert Clock(ZONED, 1).to_arrow(ticks).to_pylist() == [datetime(1970, 1, 1, 0, 0, 1, 500_000, UTC)]
    assert Clock(LOCAL, 1).spans(ticks).tolist() == [1.5]


def test_a_clock_survives_json():
    clock = Clock(LOCAL, 3, "day-first")
    assert Clock(**json.loads(json.dumps(asdict(clock)))) == clock
