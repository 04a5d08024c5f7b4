"""`match --every`, `--patterns` and `--data`."""

import csv
import io
import json
import random
import shutil

import numpy as np
import oracle
import pyarrow as pa
import pytest
import query_oracle as slow

import parspade
from parspade.errors import InputError, UsageError
from parspade.queries.customers import finder, matcher
from parspade.queries.formats import write


def random_pattern(rng, items=slow.ITEMS):
    return [sorted(rng.sample(items, rng.choice([1, 1, 1, 2]))) for _ in range(rng.randint(1, 4))]


def long_database(rng, events):
    """Items of very unequal frequency, so that steps leap by all sorts of distances."""
    return {
        f"u{number}": {
            time: set(rng.choices(slow.ITEMS, [20, 8, 4, 2, 1], k=rng.choice([1, 1, 3])))
            for time in rng.sample(range(-events, events), rng.randint(events // 2, events))
        }
        for number in range(3)
    }


def expected_rows(database, patterns, every, **limits):
    return [
        {"pattern": pattern, "customer": name, "times": times}
        for pattern in patterns
        for name in sorted(database)
        for found in [slow.all_occurrences(database[name], pattern, **limits)]
        for times in (slow.best_set(found) if every else found[:1])
    ]


@pytest.mark.parametrize("seed", range(20))
def test_matches_equal_brute_force(seed, tmp_path, monkeypatch, tuning):
    monkeypatch.setattr(finder, "STEPS_AT_ONCE", 60)
    monkeypatch.setattr(matcher, "PATTERNS_A_TASK", 2)
    tuning.block_entries = 100 if seed % 3 else 10_000
    rng, is_long = random.Random(seed), seed % 2
    database, other = (
        long_database(rng, 240) if is_long else oracle.random_database(rng, 6, events=12, times=20)
        for _ in range(2)
    )
    stored = rng.choice(
        [gaps for gaps in slow.GAPS if not is_long or gaps.keys() & {"max_gap", "max_window"}]
    )
    lattice = parspade.mine(oracle.as_table(database), 100, store=tmp_path / "store", n_jobs=2, **stored)
    patterns = [[["absent"], ["a"]], *(random_pattern(rng) for _ in range(4))]
    stem = patterns[-1][:2]  # so that some begin alike, or are the same
    patterns += [stem[:], [*stem, ["b"]], [*stem[:-1], sorted({*stem[-1], "b"})], stem[:]]
    for every, data in ((True, None), (False, None), (True, other)):
        limits = {"max_gap": rng.randint(2, 6), "max_window": rng.randint(3, 9), "without": rng.choice("cde")}
        limits = {name: value for name, value in limits.items() if rng.random() < 0.3}
        expected = expected_rows(data or database, patterns, every, **stored | limits)
        options = {"every": every, "data": data and oracle.as_table(data), **limits}
        result = lattice.select_matches(patterns=patterns, **options)
        assert len(result) == len(expected)
        assert result.table().to_pylist() == expected
        assert result.table(2, 3).to_pylist() == expected[2:5]

        times = [[row["times"] for row in expected if row["pattern"] is each] for each in patterns]
        assert lattice.match(patterns[-1], **options)["times"].to_pylist() == times[-1]
        noun = "occurrences" if every else "customers"
        assert lattice.match(patterns=patterns, totals=True, **options)[noun].to_pylist() == [
            *map(len, times)
        ]
        steps = lattice.match(patterns=patterns, timing=True, **options).to_pylist()
        assert [(row["pattern"], row["from"], row["to"], row[noun], row["median"]) for row in steps] == [
            (pattern, ", ".join(pattern[step]), ", ".join(pattern[step + 1]), len(found), median)
            for pattern, found in zip(patterns, times, strict=True)
            if found
            for step, median in enumerate(np.median(np.diff(found), axis=0))
        ]


def test_steps_of_one_time_follow_each_other():
    log = pa.table({"time": [1, 1, 1, 1, 2], "item": list("ababb")})
    lattice = parspade.mine(log, 1, no_customer=True, ties="ordered", max_length=1)
    assert lattice.match("a -> b", every=True)["times"].to_pylist() == [[1, 1], [1, 1]]


@pytest.fixture
def shop(tmp_path):
    odd = ["a, b", "=1", 'say "x";y']
    database = {name: {1: {odd[0], "c"}, 2: {odd[1]}, 3: {odd[2]}} for name in ("ada", "kai")}
    return parspade.mine(oracle.as_table(database), 2, store=tmp_path / "shop", n_jobs=1)


def saved(result, path, format):
    with path.open("wb") as file:
        write(result, file, format)
    return path


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "table"])
def test_a_saved_query_is_a_list_of_patterns(format, shop, tmp_path):
    file = saved(shop.select(), tmp_path / f"saved.{format}", format)
    totals = shop.match(patterns=file, totals=True)
    assert totals["pattern"].to_pylist() == shop.query()["pattern"].to_pylist()
    assert set(totals["customers"].to_pylist()) == {2}
    empty = saved(shop.select(min_length=9), tmp_path / f"empty.{format}", format)
    assert shop.match(patterns=empty).to_pydict() == {"pattern": [], "customer": [], "times": []}


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_saved_rule_is_its_whole_pattern(format, shop, tmp_path):
    whole = [row["antecedent"] + row["consequent"] for row in shop.rules().to_pylist()]
    for given in (shop.rules(), saved(shop.select_rules(), tmp_path / f"next.{format}", format)):
        assert shop.match(patterns=given, totals=True)["pattern"].to_pylist() == whole
    file = saved(shop.select_rules(kind="any"), tmp_path / f"any.{format}", format)
    found = shop.match(patterns=file, totals=True)["pattern"].to_pylist()
    assert sorted(found) == sorted(shop.query(min_length=2)["pattern"].to_pylist())


def test_patterns_as_people_save_them(shop, tmp_path):
    expected = [[["c"], ["=1"]], [["a, b", "c"]]]
    lines, sheet = ['c -> "=1"', 'c, "a, b"'], io.StringIO()
    csv.writer(sheet, delimiter=";").writerows(
        [["Note", "Pattern"], *(["", line] for line in lines), ["", ""]]
    )
    for text in ("\r\n\r\n".join(lines), sheet.getvalue()):
        (tmp_path / "list.txt").write_bytes(text.encode("utf-16"))
        assert shop.match(patterns=tmp_path / "list.txt", totals=True)["pattern"].to_pylist() == expected


def test_an_item_may_be_named_pattern(shop, tmp_path):
    (tmp_path / "list").write_text("c -> c, pattern\n")
    assert shop.match(patterns=tmp_path / "list", totals=True)["pattern"].to_pylist() == [
        [["c"], ["c", "pattern"]]
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("c -> \n", "an item is missing"),
        ("c => d\n", "=> is for rules"),
        ("c -1 #SUP: 2\n", "SPMF"),
        ("support  confidence  lift  rule\n      2       1.000  1.000  c => d\n", "for people to read"),
        ("step  customers  pattern\n   1          2  c\n", "for people to read"),
        ("customer  times   pattern\nada       1 -> 2  c -> d\n", "for people to read"),
        ('{"customer": "ada"}\n', "no column 'pattern'"),
        ('{"pattern": [[]]}\n', "at least one event"),
        ('{"pattern": \n', "Expecting value"),
        ('antecedent,consequent\nc,"c, d"\n', "either --kind"),
    ],
)
def test_other_files_are_refused(content, reason, shop, tmp_path):
    (tmp_path / "list").write_text(content)
    with pytest.raises((InputError, UsageError), match=reason):
        shop.match(patterns=tmp_path / "list")


def test_watching_from_the_command_line(cli, tmp_path):
    (tmp_path / "old.csv").write_text("When;Tag\n13/01/2024 09:00;a\n13/01/2024 09:01;b\n")
    rows = [f"01/02/2024 09:{minute:02};{tag}" for minute, tag in enumerate("abbxaab")]
    (tmp_path / "new.csv").write_text("\n".join(["When;Tag", *rows, "01/02/2024 10:00;b\n"]))
    (tmp_path / "list.txt").write_text("a -> b\nb -> gone\n")
    options = {"time": "When", "item": "Tag", "no_customer": True, "max_window": "1m"}
    parspade.mine(tmp_path / "old.csv", 1, store=tmp_path / "store", **options)
    shutil.copy(tmp_path / "store/lattice.arrow", tmp_path / "alone.arrow")
    watch = ["match", "alone.arrow", "--patterns", "list.txt", "--data", "new.csv", "--every"]
    done = cli(*watch, "--format", "jsonl")
    assert [json.loads(line)["times"] for line in done.stdout.splitlines()] == [
        ["2024-02-01T09:00:00", "2024-02-01T09:01:00"],
        ["2024-02-01T09:05:00", "2024-02-01T09:06:00"],
    ]
    assert "no item 'gone'" in done.stderr
    assert cli(*watch, "--count", "--totals").stdout == "2\n"
    assert "overwrite" in cli(*watch, "-o", "new.csv", status=2).stderr
    assert "as --patterns" in cli("match", "store", "list.txt", status=2).stderr
    assert "either a pattern" in cli("match", "store", status=2).stderr
