"""The answers of a store that counts occurrences."""

import csv
import io
import json
import logging
import random
import runpy
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np
import oracle
import pyarrow as pa
import pytest
import query_oracle as slow
from query_oracle import frozen

import parspade
from parspade.errors import UsageError
from parspade.queries.formats import write

GAPS = [
    {"max_window": 3},
    {"max_window": 4, "min_gap": 2},
    {"max_gap": 1},
    {"max_gap": 2, "max_window": 3},
    {"max_window": 2, "gap_unit": "events"},
]


def random_streams(rng):
    return {
        f"u{number}": {
            time: set(rng.choices("abcd", k=rng.randint(1, 2))) for time in rng.sample(range(24), 15)
        }
        for number in range(rng.randint(1, 3))
    }


def occurrences(database, pattern, **limits):
    return [slow.best_set(slow.all_occurrences(each, pattern, **limits)) for each in database.values()]


def random_case(seed, store):
    rng, gaps = random.Random(seed), GAPS[seed % len(GAPS)] | {"occurrences": True}
    database = random_streams(rng)
    limits = {"max_length": 4} | ({"ends_with": ["a"]} if seed % 4 == 3 else {})
    min_count = len(database) + 1
    lattice = parspade.mine(oracle.as_table(database), min_count, store=store, n_jobs=1, **gaps, **limits)
    return rng, slow.Case(database, min_count, gaps, limits, lattice)


@pytest.mark.parametrize("seed", range(15))
def test_queries_and_rules_equal_brute_force(seed, tmp_path):
    _, case = random_case(seed, tmp_path / "store")
    frequent, gaps = case.mine(), GAPS[seed % len(GAPS)]
    for kind in ({}, {"closed": True}, {"maximal": True}):
        found = slow.rows(case.lattice.query(**kind))
        assert found == slow.in_order(slow.select(frequent, kind, case.contiguous))
    groups = {"cc": ["c", "d"]} if seed % 3 == 0 else {}
    database = slow.relabel(case.database, groups)
    patterns = [p for p in case.mine(database=database) if not groups or "cc" in slow.flat(p)]
    for kind, gain in (("next", None), ("next", "0.1"), ("any", None)):
        every = slow.rules(case, database, patterns, kind)
        expected = {s: r for s, r in every.items() if gain is None or r["improvement"] >= Fraction(gain)}
        found = case.lattice.rules(kind=kind, min_improvement=gain, group=groups, timing=True).to_pylist()
        sides = [(frozen(row["antecedent"]), frozen(row["consequent"])) for row in found]
        assert sorted(sides) == sorted(expected)
        keys = [(r["confidence"], r["support"], len(slow.flat(r["pattern"]))) for r in map(every.get, sides)]
        assert keys == sorted(keys, reverse=True)
        top = case.lattice.rules(kind=kind, min_improvement=gain, group=groups, timing=True, top=3)
        assert top.to_pylist() == found[:3]
        for row, side in list(zip(found, sides, strict=True))[:: len(found) // 20 + 1]:
            whole, left = (
                [*chain(*occurrences(database, p, **gaps))] for p in (every[side]["pattern"], side[0])
            )
            assert (row["support"], row["antecedent_support"]) == (len(whole), len(left))
            assert row["confidence"] == len(whole) / len(left) <= 1
            assert row["median"] == np.median(np.diff(whole), axis=0).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_funnels_equal_brute_force(seed, tmp_path):
    rng, case = random_case(seed, tmp_path / "store")
    cohorts = {name: rng.choice("xy") for name in case.database}
    for _ in range(6):
        pattern = [sorted(rng.sample("abcd", rng.choice([1, 1, 1, 2]))) for _ in range(rng.randint(1, 3))]
        limits = rng.choice([{}, {"max_window": 6}, {"without": "b"}])
        for options in ({}, {"cohorts": cohorts}):
            for row in case.lattice.funnel(pattern, **limits, **options).to_pylist():
                own = {
                    n: each for n, each in case.database.items() if row.get("cohort", 0) in (0, cohorts[n])
                }
                found = occurrences(own, row["pattern"], **GAPS[seed % len(GAPS)] | limits)
                times = [*chain(*found)]
                if row["step"] == 1:
                    before = 0
                assert (row["occurrences"], row["customers"]) == (len(times), sum(map(bool, found)))
                assert row["share"] == (len(times) / before if before else None)
                assert row["median"] == (np.median(np.diff(times)[:, -1]) if before and times else None)
                before = len(times)


def test_planted_cascades_are_counted_and_lead_the_rules():
    made = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/alarms.py"))["alarms"](days=30)
    lattice = parspade.mine(made.table, 20, customer="unit", item="tag", occurrences=True, max_window="5m")
    supports = dict(slow.rows(lattice.query()))
    for cascade, planted in made.planted.items():
        assert supports[tuple((tag,) for tag in cascade)] >= 0.99 * planted
        causes = lattice.rules(then=cascade[-1], top=3)["antecedent"].to_pylist()
        assert [[tag] for tag in cascade[:-1]] in causes


LOG = pa.table({"time": range(9), "item": list("abaxabcab")})


@pytest.fixture
def stream(tmp_path):
    return parspade.mine(LOG, 2, no_customer=True, occurrences=True, max_window=1, store=tmp_path / "store")


def written(result, format):
    write(result, file := io.BytesIO(), format)
    return file.getvalue().decode()


@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "spmf"])
def test_figures_without_meaning_are_left_out(format, stream):
    results = (
        stream.select(),
        stream.select(border=True),
        stream.select_rules(),
        stream.select_funnel("a -> b"),
    )
    for result in results:
        text = written(result, format).lower()
        assert "a" in text and "frequency" not in text and "lift" not in text
    assert "frequency" not in stream._repr_html_() and "frequency" not in stream.links("a").column_names


def test_how_answers_read(stream):
    assert "0.750, 3 of 4  a => b" in written(stream.select_rules(), "table")
    assert written(stream.select_funnel("a -> b"), "spmf") == "a -1 #SUP: 4\na -1 b -1 #SUP: 3\n"
    assert "customers" not in written(stream.select_funnel("a -> b"), "table")
    assert stream.match("a -> b", timing=True)["occurrences"].to_pylist() == [3]
    assert (stream.match("a -> b", count=True), len(stream.match("a -> b"))) == (3, 1)
    assert written(stream.select(border=True), "table").startswith("support  length  pattern\n")
    assert "1 streams, minimum count 2 occurrences" in repr(stream)


def test_questions_without_meaning_are_refused(stream):
    for ask, reason in (
        (lambda: stream.query(min_support="100%"), "a share of the customers"),
        (lambda: stream.rules(min_lift=1), "Lift compares"),
        (lambda: stream.rules(sort="lift"), "Lift compares"),
        (lambda: stream.contrast(outcome="b"), "rules --then"),
    ):
        with pytest.raises(UsageError, match=reason):
            ask()


def test_the_commands_speak_of_occurrences(cli, tmp_path):
    (tmp_path / "1.csv").write_text("time,item\n1,a\n2,b\n3,a\n4,b\n5,c\n")
    (tmp_path / "2.csv").write_text("time,item\n6,c\n")
    options = ["--no-customer", "--occurrences", "--max-window", "1", "--min-support", "2"]
    mined = cli("mine", "1.csv", *options, "-o", "store").stderr
    updated = cli("update", "store", "2.csv", "--changes", "changes.csv").stderr
    info = cli("info", "store").stdout
    assert "3 patterns at a minimum count of 2 occurrences, in 1 stream." in mined
    assert "1 stream affected" in updated and "occurrences that don't overlap" in info
    assert "customers" not in mined + updated + info
    assert [*csv.reader((tmp_path / "changes.csv").read_text().splitlines())][1:] == [
        ["c", "entered", "1", "2"]
    ]
    done = cli("funnel", "store", "a -> b", "--plot", "funnel.svg", "--format", "jsonl")
    assert [json.loads(line)["occurrences"] for line in done.stdout.splitlines()] == [2, 2]
    picture = (tmp_path / "funnel.svg").read_text()
    assert "Occurrences of each step" in picture and "ustomers" not in picture


@pytest.mark.parametrize(
    ("customers", "rows", "options", "is_advised"),
    [
        (3, 400, {"min_support": 50}, True),
        (3, 400, {"top": 5}, True),
        (1, 5, {"min_support": 1, "no_customer": True}, True),
        (3, 20, {"min_support": 2}, False),
        (30, 400, {"min_support": 2}, False),
        (3, 400, {"min_support": 50, "occurrences": True, "max_gap": 3}, False),
    ],
)
def test_few_long_histories_get_advice(customers, rows, options, is_advised, caplog):
    numbers = np.arange(customers * rows)
    log = pa.table({"customer": numbers % customers, "time": numbers, "item": numbers % 7})
    with caplog.at_level(logging.WARNING):
        lattice = parspade.mine(log, max_length=1, n_jobs=1, **options)
        lattice.match("1", data=log)
    assert caplog.text.count("give --occurrences with --max-window") == is_advised
