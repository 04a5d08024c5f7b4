"""One SPMF file, converted to the form that each miner reads fastest."""

import gzip
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

Customer = list[list[int]]


@dataclass(frozen=True)
class Inputs:
    paths: dict[str, Path]  # by miner; rusket and LCM_seq have none if an event has several items
    customers: int
    item_supports: list[int]


def convert(source: Path, folder: Path) -> Inputs:
    paths = {"parspade": folder / "data.spmf", "effspm": folder / "effspm.txt", "SPMF": folder / "spmf.txt"}
    content = source.read_bytes()
    paths["parspade"].write_bytes(gzip.decompress(content) if source.suffix == ".gz" else content)
    customers = _read(paths["parspade"])

    with paths["effspm"].open("w") as effspm, paths["SPMF"].open("w") as spmf:
        for events in customers:
            texts = [" ".join(map(str, event)) for event in events]
            print(*(f"-{text}" for text in texts), file=effspm)
            print(*(f"{text} -1" for text in texts), "-2", file=spmf)
    if all(len(event) == 1 for events in customers for event in events):
        paths |= {"rusket": folder / "rusket.npz", "LCM_seq": folder / "lcm.txt"}
        paths["LCM_seq"].write_text(
            "".join(" ".join(str(item) for (item,) in events) + "\n" for events in customers)
        )
        starts = np.cumsum([0, *map(len, customers)], dtype=np.uintp)
        items = np.array([item for events in customers for (item,) in events], np.uint32)
        np.savez(paths["rusket"], starts=starts, items=items)

    supports = Counter(item for events in customers for item in set().union(*events))
    return Inputs(paths, len(customers), list(supports.values()))


def _read(path: Path) -> list[Customer]:
    """The customers, with items renumbered from 1 in their own order, and without `<t>` times."""
    labelled = []
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        if line.startswith(("#", "%", "@")):
            continue
        events: list[set[str]] = [set()]
        for word in line.split():
            if word in ("-1", "-2"):
                events.append(set())
            elif not word.startswith("<"):
                events[-1].add(word)
        if any(events):
            labelled.append([event for event in events if event])
    labels = {label for events in labelled for event in events for label in event}
    numbers = {
        label: number for number, label in enumerate(sorted(labels, key=lambda text: (len(text), text)), 1)
    }
    return [[sorted(numbers[label] for label in event) for event in events] for events in labelled]
