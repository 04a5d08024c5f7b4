"""Made-up alarm streams: noise, a chattering tag, and planted cascades whose tags also occur alone."""

import argparse
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

DAY = 86_400
START = 1_704_067_200  # 2024-01-01
CHATTER = "LEVEL_SWITCH"
# Each lasts under five minutes.
CASCADES = [
    ("COOLANT_LOW", "BEARING_HOT", "VIBRATION_HIGH", "TRIP"),
    ("FILTER_BLOCKED", "FLOW_LOW", "PUMP_STOP"),
    ("VALVE_STUCK", "PRESSURE_HIGH", "RELIEF_OPEN"),
]
_NOISE_TAGS, _NOISE_SECONDS = 200, 90
_BURSTS_A_DAY, _BURST_SIZE, _CHATTER_SECONDS = 6, 8, 15
_CASCADES_A_DAY, _ALONE_A_DAY, _STEP_SECONDS = 0.6, 0.3, (5, 90)


class Alarms(NamedTuple):
    table: pa.Table  # unit, time and tag, in time order
    planted: dict[tuple[str, ...], int]  # how often each cascade was


def alarms(days: int = 180, units: int = 3, seed: int = 0) -> Alarms:
    rng, planted = np.random.default_rng(seed), dict.fromkeys(CASCADES, 0)
    tags = [
        *(f"TAG_{n:03}" for n in range(_NOISE_TAGS)),
        CHATTER,
        *(tag for each in CASCADES for tag in each),
    ]
    shares = 1 / (np.arange(_NOISE_TAGS) + 10)
    parts = []

    def moments(a_day: float) -> np.ndarray:
        return rng.integers(0, days * DAY, rng.poisson(a_day * days))

    for unit in range(units):
        noise = moments(DAY / _NOISE_SECONDS)
        parts.append((unit, noise, rng.choice(_NOISE_TAGS, len(noise), p=shares / shares.sum())))
        bursts = moments(_BURSTS_A_DAY)
        pauses = rng.integers(1, 2 * _CHATTER_SECONDS, (len(bursts), _BURST_SIZE))
        parts.append((unit, (bursts[:, None] + pauses.cumsum(axis=1)).ravel(), tags.index(CHATTER)))
        for cascade in CASCADES:
            times = moments(_CASCADES_A_DAY)
            planted[cascade] += len(times)
            for tag in cascade:
                parts.append((unit, np.append(times, moments(_ALONE_A_DAY)), tags.index(tag)))
                times = times + rng.integers(*_STEP_SECONDS, len(times))
    unit, time, tag = (
        np.concatenate(each) for each in zip(*(np.broadcast_arrays(*p) for p in parts), strict=True)
    )
    order = time.argsort(kind="stable")
    columns = {
        "unit": pa.array([f"unit{n + 1}" for n in range(units)]).take(unit[order]),
        "time": (START + time[order]).astype("datetime64[s]"),
        "tag": pa.array(tags).take(tag[order]),
    }
    return Alarms(pa.table(columns), planted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="a CSV file")
    for name, default in (("days", 180), ("units", 3), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    made = alarms(options.days, options.units, options.seed)
    pyarrow.csv.write_csv(made.table, options.output, pyarrow.csv.WriteOptions(quoting_style="none"))
    for cascade, count in made.planted.items():
        print(f"{' -> '.join(cascade)}: {count}")
