import gzip
import itertools
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from parspade import quest
from parspade.cli.generate_command import generate as command
from parspade.errors import UsageError
from parspade.quest import Quest, Split, batches, database, generate, saving, split_batches

SMALL = {"itemsets": 400, "patterns": 80}
ORDER = [(name, "ascending") for name in quest.SCHEMA.names]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(database, "_BATCH_ROWS", 5000)


def table_of(customers, **parameters):
    return pa.Table.from_batches(batches(Quest(customers, **SMALL | parameters)))


def rows_of(table):
    return list(zip(*table.to_pydict().values(), strict=True))


def event_counts(table):
    return Counter(customer for customer, _ in {row[:2] for row in rows_of(table)})


def read_rows(path):
    if path.suffix == ".parquet":
        return rows_of(pyarrow.parquet.read_table(path))
    if ".csv" in path.name:
        return rows_of(pyarrow.csv.read_csv(path))
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [
        (customer, time, int(item))
        for customer, line in enumerate(text.decode().split(" -1 -2\n"), 1)
        for time, event in enumerate(line.split(" -1 "), 1)
        for item in event.split()
    ]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"events": 1, "event_size": 1},
        {"events": 60, "event_size": 8},
        {"items": 1},
        {"itemsets": 1, "patterns": 1},
        {"corruption": 1, "correlation": 1},
        {"corruption": 0, "correlation": 0},
        {"events": 2, "pattern_events": 30, "itemset_size": 20},
    ],
)
def test_every_customer_has_sorted_distinct_rows_at_times_from_one(parameters):
    table = table_of(300, **parameters)
    rows = rows_of(table)
    assert rows == sorted(set(rows))
    counts = event_counts(table)
    assert sorted(counts) == list(range(1, 301))
    assert all(1 <= time <= counts[customer] for customer, time, _ in rows)
    assert all(1 <= item <= parameters.get("items", 1000) for _, _, item in rows)


@pytest.mark.parametrize(("events", "event_size"), [(10, 2.5), (15, 2.5), (10, 5)])
def test_sizes_follow_the_means(events, event_size):
    table = pa.Table.from_batches(batches(Quest(2000, events, event_size=event_size)))
    assert len(table) / 2000 == pytest.approx(events * event_size, rel=0.1)
    assert 0.85 * events < event_counts(table).total() / 2000 < 1.02 * events


def test_a_planted_pattern_keeps_its_order():
    parameters = {"patterns": 1, "itemset_size": 1, "pattern_events": 12, "items": 10**6, "itemsets": 10**4}
    first_times = {}
    for customer, time, item in rows_of(table_of(200, events=30, corruption=0, **parameters)):
        first_times.setdefault(customer, {}).setdefault(item, time)
    before = Counter(
        (early, late)
        for times in first_times.values()
        for early, late in itertools.permutations(times, 2)
        if times[early] < times[late]
    )
    pairs = {frozenset(pair) for pair in before}
    assert len(pairs) > 10
    assert all(max(before[a, b], before[b, a]) > 3 * min(before[a, b], before[b, a]) for a, b in pairs)


def test_a_smaller_database_is_the_start_of_a_larger_one():
    small, large = table_of(250), table_of(700)
    assert small == large[: len(small)]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.spmf", "a.spmf.gz"])
def test_each_format_holds_the_rows_and_its_bytes_depend_on_the_seed(tmp_path, name):
    paths = [tmp_path / f"{copy}{name}" for copy in range(3)]
    written = [generate(path, 500, seed=seed, **SMALL) for path, seed in zip(paths, (7, 7, 8), strict=True)]
    rows = rows_of(table_of(500, seed=7))
    assert read_rows(paths[0]) == rows
    assert written[0] == (len(rows), 0)
    assert paths[0].read_bytes() == paths[1].read_bytes() != paths[2].read_bytes()


def test_parquet_gathers_batches_into_full_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_ROW_GROUP_ROWS", 8000)
    path = tmp_path / "a.parquet"
    rows = generate(path, 1000, **SMALL).rows
    metadata = pyarrow.parquet.read_metadata(path)
    sizes = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
    assert sizes == [8000] * (rows // 8000) + [rows % 8000]


@pytest.mark.parametrize(("customers", "events"), [(0.1, 0.2), (0.5, 0.6), (1, 0.2), (0.3, 1)])
def test_the_increment_takes_the_last_events_of_a_share_of_customers(customers, events):
    parts = zip(*split_batches(Quest(3000, **SMALL), Split(customers, events)), strict=True)
    original, increment = (pa.Table.from_batches(part) for part in parts)
    assert pa.concat_tables([original, increment]).sort_by(ORDER) == table_of(3000)
    kept, moved = event_counts(original), event_counts(increment)
    assert all(time > kept[customer] for customer, time, _ in rows_of(increment))
    binomial_deviation = (3000 * customers * (1 - customers)) ** 0.5
    unsplittable = sum(kept[each] + moved[each] == 1 for each in kept)
    assert len(moved) == pytest.approx(3000 * customers, abs=4 * binomial_deviation + unsplittable)
    assert np.mean([moved[each] / (moved[each] + kept[each]) for each in moved]) == pytest.approx(
        events, rel=0.1
    )
    assert len(kept) == (3000 if events < 1 else 3000 - len(moved))


def test_the_command_writes_both_files(tmp_path):
    original, increment = tmp_path / "a.parquet", tmp_path / "b.csv"
    options = ["--customers", 400, "--events", 6, "--seed", 3, "--itemsets", 400, "--patterns", 80]
    options += ["-o", original, "--increment", increment, "--increment-customers", "10%"]
    result = CliRunner().invoke(command, list(map(str, options)), catch_exceptions=False)
    late = read_rows(increment)
    assert sorted(read_rows(original) + late) == rows_of(table_of(400, events=6, seed=3))
    assert result.stdout == ""
    assert late and f"{len(late):,} to {increment}" in result.stderr


def test_the_help_states_the_real_defaults():
    helps = {option.name: option.help for option in command.params}
    defaults = {name: value for name, value in vars(Quest(1)).items() if name != "customers"}
    defaults |= {f"increment_{name}": f"{share:.0%}" for name, share in vars(Split()).items()}
    assert all(helps[name].endswith(f"[default: {value}]") for name, value in defaults.items())


def test_spmf_takes_an_increment_of_whole_customers(tmp_path):
    paths = tmp_path / "a.spmf", tmp_path / "b.spmf"
    generate(paths[0], 600, increment=paths[1], increment_events="100%", **SMALL)
    lines = [path.read_text().splitlines() for path in paths]
    generate(paths[0], 600, **SMALL)
    assert lines[1] and sorted(lines[0] + lines[1]) == sorted(paths[0].read_text().splitlines())


@pytest.mark.parametrize("name", ["b.csv", "b.parquet"])
def test_an_empty_increment_is_a_valid_file(tmp_path, name):
    generate(tmp_path / "a.csv", 5, increment=tmp_path / name, increment_customers=1e-9, **SMALL)
    assert read_rows(tmp_path / name) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"customers": 0}, "--customers must be a whole number from 1"),
        ({"customers": 2.5}, "--customers must be a whole number"),
        ({"seed": -1}, "--seed"),
        ({"events": float("nan")}, "--events"),
        ({"event_size": "3"}, "--event-size"),
        ({"output": "a.xlsx"}, "End its name in .csv"),
        ({"output": "missing/a.csv"}, "there is no folder"),
        ({"increment": "folder.csv"}, "it is a folder"),
        ({"increment": "./a.csv"}, "must be two files"),
        ({"increment": "b.spmf"}, "SPMF has no customer ids"),
        ({"output": "a.spmf", "increment": "b.csv"}, "SPMF has no customer ids"),
        ({"increment_events": "5%"}, "need --increment FILE"),
        ({"increment": "b.csv", "increment_customers": "5"}, "--increment-customers must be a percentage"),
        ({"increment": "b.csv", "increment_events": "120%"}, "--increment-events must be a percentage"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(UsageError, match=message):
        generate(**{"output": "a.csv", "customers": 10} | options)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]


def test_an_interrupted_run_keeps_the_old_file(tmp_path, monkeypatch):
    def interrupted(*arguments):
        yield next(split_batches(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(quest, "split_batches", interrupted)
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path / "a.csv", 1000, increment=tmp_path / "b.parquet", **SMALL)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}
