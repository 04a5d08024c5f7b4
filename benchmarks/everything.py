"""Every command and call against the mine, on one core, on a small and a large made-up web log."""

import argparse
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from measure import run_child
from workbench import median_seconds, ms, run_sections, show

import parspade

VISITORS = {"small": 2_000, "large": 300_000}
PAGES, LINKS, SUPPORT, STEPS = 5_000, 6, "0.25%", "/p/0 -> /p/1 -> /p/2"
COMMANDS = f"""
mine log.csv --min-support {SUPPORT} -o mined --overwrite
mine log.csv --min-support {SUPPORT} -o mined --overwrite --closed
mine log.csv --min-support {SUPPORT} -o mined --overwrite --max-gap 30m
mine log.csv --top 10000 -o mined --overwrite
mine store --min-support 1% -o mined --overwrite
update copy day.csv
update copy day.csv --changes out.csv
update copy day.csv --dry-run
update copy --forget v7
update copy --expire-before 2025-01-02
update copy --min-support 0.2%
query store --top 50
query store -o out.csv
query store -o out.parquet
query store --closed --count
query store --maximal -o out.csv
query store --include /p/9 --no-repeats -o out.csv
query store --since other --count
query store --border --top 10
query store --group first=/p/0,/p/1 --count
query store --taxonomy sections.csv --min-support 2% --count
rules store --top 20
rules store --min-confidence 0.1 -o out.csv
rules store --kind any --top 20
rules store --min-improvement 0.01 --sort lift --top 20
rules store --timing --top 20
match store STEPS -o out.csv
match store STEPS --every --timing
match store --patterns top.csv --count
match store --patterns top.csv -o out.csv
match store --patterns top.csv --data day.csv -o out.csv
funnel store STEPS --max-window 1d
funnel store STEPS --cohorts cohorts.csv --plot out.png
contrast store --cohorts cohorts.csv
contrast store --outcome /p/20
contrast store --against other
contrast store --against day.csv
summary store
summary store --max-gap 30m
info store --batches
verify store
verify store --recount
"""


def web_log(visitors: int, seed: int, days: int) -> pa.Table:
    """Each hit follows one of the last page's links, or else goes to a page by its popularity."""
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(3, PAGES + 3)
    popularity /= popularity.sum()
    links = np.random.default_rng(0).choice(PAGES, (PAGES, LINKS), p=popularity)
    who, time, hits = np.arange(visitors), rng.integers(0, 86_400 * days, visitors), []
    page = rng.choice(PAGES, visitors, p=popularity)
    while len(who):
        hits.append((who, time, page))
        who, time, page = (each[stays] for stays in [rng.random(len(who)) < 0.92] for each in hits[-1])
        time = time + 1 + rng.lognormal(4, 2.5, len(who)).clip(0, 86_400).astype(int)
        linked = links[page, rng.integers(0, LINKS, len(who))]
        page = np.where(rng.random(len(who)) < 0.7, linked, rng.choice(PAGES, len(who), p=popularity))
    who, time, page = map(np.concatenate, zip(*hits, strict=True))
    start = np.datetime64("2025-01-01" if days > 1 else "2025-03-01", "s")
    columns = np.char.add("v", who.astype(str)), start + time, np.char.add("/p/", page.astype(str))
    return pa.table(columns, ["customer", "time", "item"]).sort_by("time")


def prepared(work: Path, size: str) -> Path:
    folder, visitors = work / f"web-{size}", VISITORS[size]
    if not (folder / "top.csv").exists():
        folder.mkdir(exist_ok=True)
        tables = {
            "log": web_log(visitors, 1, 30),
            "day": web_log(visitors // 30, 2, 1),
            "cohorts": pa.table(
                {"customer": [f"v{n}" for n in range(visitors)], "plan": np.arange(visitors) % 3}
            ),
            "sections": pa.table(
                {"item": [f"/p/{n}" for n in range(PAGES)], "group": np.arange(PAGES) % 200}
            ),
        }
        for name, table in tables.items():
            pyarrow.csv.write_csv(table, folder / f"{name}.csv")
        parspade.mine(web_log(visitors, 3, 30), SUPPORT, store=folder / "other", overwrite=True)
        lattice = parspade.mine(folder / "log.csv", SUPPORT, store=folder / "store", overwrite=True)
        pyarrow.csv.write_csv(lattice.query(min_length=2, top=500, as_text=True), folder / "top.csv")
    return folder


def timed_commands(folder: Path, repeats: int) -> Iterator[tuple[str, float]]:
    def seconds(line: str) -> float:
        if " copy " in line:
            shutil.rmtree(folder / "copy", ignore_errors=True)
            shutil.copytree(folder / "store", folder / "copy")
        words = [STEPS if word == "STEPS" else word for word in line.split()]
        return run_child(["env", "-C", folder, sys.executable, "-m", "parspade", *words], timeout=120).seconds

    for line in COMMANDS.strip().splitlines():
        name = line.replace(" -o mined --overwrite", "").replace(f" --min-support {SUPPORT}", "")
        yield name, float(np.median([seconds(line) for _ in range(repeats)]))


def timed_calls(folder: Path, repeats: int) -> Iterator[tuple[str, float]]:
    from parspade.sklearn import PatternFeatures

    def store() -> parspade.Lattice:
        return parspade.open(folder / "store", n_jobs=1)

    frame = pyarrow.csv.read_csv(folder / "log.csv").to_pandas()
    lists = [[[item] for item in items] for items in frame.groupby("customer")["item"].agg(list)]
    top, rows = store().query(min_length=2, top=500), frame[frame["customer"] == "v7"]
    models = [PatternFeatures(top=500, n_jobs=1).fit(each) for each in (lists, frame)]
    calls: dict[str, Callable[[], object]] = {
        "mine, a file": lambda: parspade.mine(folder / "log.csv", SUPPORT, n_jobs=1),
        "mine, a frame": lambda: parspade.mine(frame, SUPPORT, n_jobs=1),
        "mine, lists": lambda: parspade.mine(lists, SUPPORT, n_jobs=1),
        "summary, a frame": lambda: parspade.summary(frame, n_jobs=1),
        "query": lambda: store().query(),
        "select, shown": lambda: repr(store().select()),
        "select, to_pandas": lambda: store().select().to_pandas(),
        "select_rules, shown": lambda: repr(store().select_rules()),
        "select_matches, to_pandas": lambda: store().select_matches(STEPS).to_pandas(),
        "support, a frequent pattern": lambda: store().support("/p/0 -> /p/1"),
        "support, a rare one": lambda: store().support("/p/900 -> /p/0"),
        "links": lambda: store().links("/p/0 -> /p/1"),
        "support_counts": lambda: store().support_counts(),
        "features of 500": lambda: store().features(top),
        "features of 500, in a frame": lambda: store().features(top, data=frame),
        "PatternFeatures.fit, lists": lambda: PatternFeatures(top=500, n_jobs=1).fit(lists),
        "PatternFeatures.fit, a frame": lambda: PatternFeatures(top=500, n_jobs=1).fit(frame),
        "transform, lists": lambda: models[0].transform(lists),
        "transform, a frame": lambda: models[1].transform(frame),
        "transform, one customer's frame": lambda: models[1].transform(rows),
    }
    for name, call in calls.items():
        call()
        yield name, median_seconds(call, repeats)


def section(
    timed: Callable[[Path, int], Iterator[tuple[str, float]]],
) -> Callable[[Path, argparse.Namespace], None]:
    def run(work: Path, options: argparse.Namespace) -> None:
        logging.getLogger("parspade").setLevel(logging.ERROR)
        sizes = [dict(timed(prepared(work, size), options.repeats)) for size in VISITORS]
        mine = next(iter(sizes[0]))
        rows = [
            [name, *(text for each in sizes for text in (ms(each[name]), f"{each[name] / each[mine]:.2f}"))]
            for name in sizes[0]
        ]
        show(["", "small", "of the mine", "large", "of the mine"], rows)

    return run


if __name__ == "__main__":
    run_sections(__doc__, {"commands": section(timed_commands), "calls": section(timed_calls)})
