import random
import shutil

import numpy as np
import oracle
import pyarrow as pa
import pytest
import query_oracle as slow

import parspade
from parspade.errors import UsageError
from parspade.model.notation import format_pattern
from parspade.queries.customers import finder


def random_pattern(rng):
    return [sorted(rng.sample(slow.ITEMS, rng.choice([1, 1, 1, 2]))) for _ in range(rng.randint(1, 4))]


@pytest.mark.parametrize("seed", range(16))
def test_match_equals_brute_force(seed, tmp_path):
    rng = random.Random(seed)
    database = oracle.random_database(rng, customers=14, events=10, times=16)
    gaps = slow.GAPS[seed % len(slow.GAPS)]
    lattice = parspade.mine(oracle.as_table(database), min_support=14, store=tmp_path / "store", **gaps)
    for _ in range(12):
        pattern = random_pattern(rng)
        first = {name: slow.first_occurrence(database[name], pattern, **gaps) for name in sorted(database)}
        expected = [{"customer": name, "times": times} for name, times in first.items() if times]
        assert lattice.match(format_pattern(pattern)).to_pylist() == expected
        assert lattice.match(pattern, count=True) == oracle.support(database, pattern, **gaps)
        if len(pattern) > 1 and expected:
            steps = lattice.match(pattern, timing=True).to_pydict()
            quartiles = np.quantile(np.diff([row["times"] for row in expected]), [0.25, 0.5, 0.75], axis=0)
            assert [steps["q1"], steps["median"], steps["q3"]] == quartiles.tolist()
            assert set(steps["customers"]) == {len(expected)}


@pytest.mark.parametrize("seed", range(8))
def test_features_equal_brute_force(seed, tmp_path, monkeypatch):
    pytest.importorskip("scipy")
    monkeypatch.setattr(finder, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(finder, "STEPS_AT_ONCE", 30)
    rng = random.Random(seed)
    case = slow.random_case(rng, tmp_path / "store")
    for given in (case.lattice.query(top=30), [[["absent"]], *(random_pattern(rng) for _ in range(9))]):
        matrix, customers, patterns = case.lattice.features(given)
        assert customers.to_pylist() == sorted(case.database)
        assert patterns.to_pylist() == (given if isinstance(given, list) else given["pattern"].to_pylist())
        assert matrix.toarray().tolist() == [
            [oracle.contains(case.database[name], pattern, **case.gaps) for pattern in patterns.to_pylist()]
            for name in sorted(case.database)
        ]


@pytest.mark.parametrize("seed", range(6))
def test_features_of_other_data_equal_brute_force(seed, tmp_path):
    rng = random.Random(seed)
    case = slow.random_case(rng, tmp_path / "store")
    other = oracle.random_database(rng, 20, ["0", *slow.ITEMS[1:]], events=7)
    given = [*case.lattice.query(top=20)["pattern"].to_pylist(), [["0"]]]
    alone = parspade.open(shutil.copy(tmp_path / "store/lattice.arrow", tmp_path / "alone.arrow"))
    matrix, customers, patterns = alone.features(given, data=oracle.as_table(other), as_text=True)
    assert (customers.to_pylist(), patterns.to_pylist()) == (sorted(other), list(map(format_pattern, given)))
    assert matrix.toarray().tolist() == [
        [oracle.contains(other[name], pattern, **case.gaps) for pattern in given] for name in sorted(other)
    ]


def test_other_data_is_read_as_the_stores_own(tmp_path):
    header = "who,when,what,paid\n"
    (tmp_path / "old.csv").write_text(header + "1,13/01/2024 09:00,a,1\n1,14/01/2024 09:00,b,1\n")
    (tmp_path / "new.csv").write_text(
        header
        + "2,01/02/2024 09:00,a,1\n2,01/02/2024 10:00,c,1\n2,02/02/2024 23:00,b,1\n2,02/02/2024 09:00,d,0\n"
    )
    options = {"customer": "who", "time": "when", "item": "what", "where": "paid>0", "time_bucket": "1d"}
    lattice = parspade.mine(tmp_path / "old.csv", 1, max_gap="1d", **options)
    matrix = lattice.features(["a -> b", "a, c", "d"], data=tmp_path / "new.csv").matrix
    assert matrix.toarray().tolist() == [[1, 1, 0]]


def test_a_quiet_day_has_no_matches(tmp_path, caplog):
    from parspade.sklearn import PatternFeatures

    log = pa.table({"customer": ["u", "u"], "time": pa.array([0, 60], pa.timestamp("s")), "item": ["a", "b"]})
    lattice = parspade.mine(log, 1, max_gap="1h")
    (tmp_path / "quiet.csv").write_text("customer,time,item\n")
    assert lattice.match("a -> b", data=tmp_path / "quiet.csv") == lattice.match("a -> b").slice(0, 0)
    assert "quiet.csv has no events" in caplog.text
    assert lattice.match(patterns=["a", "b"], data=log[:0], totals=True)["customers"].to_pylist() == [0, 0]
    assert lattice.features(["a", "b"], data=log[:0]).matrix.shape == (0, 2)
    missing = log.set_column(2, "item", pa.nulls(2, pa.string()))
    assert PatternFeatures(1).fit(log).transform(missing).toarray().tolist() == [[0, 0, 0]]


@pytest.mark.parametrize(
    ("history", "pattern", "gaps", "times"),
    [
        ("aaab", "a -> b", {"max_gap": 1}, [[2, 3]]),
        ("axb", "a -> b", {"max_gap": 1}, []),
        ("ABCDAE", "A -> E", {"max_window": 4}, [[4, 5]]),
        ("ab", "a -> absent", {}, []),
    ],
)
def test_later_starts_are_tried(history, pattern, gaps, times, tmp_path):
    source = oracle.as_table({"one": {time: {item} for time, item in enumerate(history)}})
    lattice = parspade.mine(source, min_support=1, store=tmp_path / "store", **gaps)
    assert lattice.match(pattern)["times"].to_pylist() == times
    assert len(lattice.match(pattern, timing=True)) == len(times)


@pytest.mark.parametrize(("pattern", "timing"), [([], False), ([["a"], []], False), ("a", True)])
def test_wrong_patterns(pattern, timing, tmp_path):
    lattice = parspade.mine(oracle.as_table({"one": {1: {"a"}}}), min_support=1, store=tmp_path / "store")
    with pytest.raises(UsageError):
        lattice.match(pattern, timing=timing)
