import random
import shutil

import numpy as np
import oracle
import pyarrow as pa
import pytest

import parspade
from parspade.errors import ParspadeError, UsageError
from parspade.queries.cohorts import redundancy
from parspade.queries.cohorts.significance import fisher_log_p, log_factorials, newcombe

stats = pytest.importorskip("scipy.stats")

GAPS = [{}, {}, {"max_gap": 3}, {"min_gap": 2, "max_window": 6}, {"max_gap": 2, "gap_unit": "events"}]
SHAPES = [{}, {"max_length": 3}, {"max_event_size": 1}, {"ends_with": ["b", "c"]}]


def first(history, items):
    return min((time for time, event in history.items() if event & set(items)), default=np.inf)


def before(history, end):
    return {time: event for time, event in history.items() if time < end}


@pytest.mark.parametrize("seed", range(30))
def test_contrast_equals_brute_force(seed, tmp_path, tuning):
    tuning.block_entries = 120
    rng = random.Random(seed)
    database, gaps, shape = (
        oracle.random_database(rng, 40, events=6, event_size=2),
        rng.choice(GAPS),
        rng.choice(SHAPES),
    )
    threshold = rng.choice([4, "12.5%"])
    lattice = parspade.mine(oracle.as_table(database), threshold, store=tmp_path / "store", **gaps, **shape)
    lattice.update(oracle.as_table({"c1": {20: {"A"}}}), forget="c2")
    database["c1"][20] = {"A"}
    del database["c2"]
    options = {"cut_at": "e"} if seed % 2 and seed % 5 else {}
    if seed % 5 < 3:
        names = list(database)[seed % 5 * 3 :]
        cohort = options["cohorts"] = {name: rng.choice("xyz" if seed % 3 == 0 else "xy") for name in names}
    elif seed % 5 == 3:
        options["outcome"] = "a"
        cohort = {name: "outcome" if first(database[name], "a") < np.inf else "others" for name in database}
    else:
        other = {f"o{name}": each for name, each in oracle.random_database(rng, 25, "Zbcdef", 6, 2).items()}
        options["against"] = oracle.as_table(other)
        cohort, database = (
            dict.fromkeys(database, "store") | dict.fromkeys(other, "against"),
            database | other,
        )
    sides = {name: {} for name in cohort.values()}
    for name in cohort:
        outcome, cut = (first(database[name], options.get(option, "")) for option in ("outcome", "cut_at"))
        if "cut_at" not in options or (cut < np.inf and cut <= outcome):
            sides[cohort[name]][name] = before(database[name], min(outcome, cut))
    pooled = {name: history for side in sides.values() for name, history in side.items()}
    expected = oracle.mine(pooled, 4 if threshold == 4 else -(-len(pooled) // 8), **gaps, **shape)

    table = lattice.contrast(all=True, **options)
    assert oracle.as_dict(table) == expected
    rows, adjusted = table.to_pylist(), 0
    for number, row in enumerate(rows):
        counts = {name: oracle.support(side, row["pattern"], **gaps) for name, side in sides.items()}
        assert row["cohorts"] == counts
        assert row["rates"] == {name: counts[name] / len(sides[name]) for name in sides}
        adjusted = max(adjusted, min(1, row["p"] * (len(rows) - number)))
        assert row["p_adjusted"] == pytest.approx(adjusted)
        if number % 8 == 0:
            tables = {
                name: np.array(
                    [[count, row["support"] - count], [len(sides[name]), len(pooled) - len(sides[name])]]
                )
                for name, count in counts.items()
            }
            p = min(stats.fisher_exact([has, size - has]).pvalue for has, size in tables.values())
            assert row["p"] == pytest.approx(p if len(sides) == 2 else min(1, 3 * p))
            assert row["difference"] == pytest.approx(np.subtract(*np.divide(*tables[row["cohort"]])))
            assert row["low"] < row["difference"] < row["high"]


@pytest.mark.parametrize("seed", range(6))
def test_closed_stores_test_their_closed_patterns(seed):
    rng = random.Random(seed)
    database = oracle.random_database(rng, 16, events=6)
    options = {"cohorts": {name: rng.choice("xyz") for name in list(database)[seed % 2 :]}, "all": True}
    options |= {"cut_at": "e"} if seed % 3 == 2 else {}
    expected = parspade.mine(oracle.as_table(database), 3).contrast(closed=True, **options)
    assert parspade.mine(oracle.as_table(database), 3, closed=True).contrast(**options).equals(expected)


@pytest.mark.parametrize(
    ("size", "total"), [(1, 2), (5, 10), (3, 11), (9, 10), (500, 1000), (70, 3000), (400_000, 10**6)]
)
def test_p_is_scipys(size, total):
    rng = np.random.default_rng(total)
    support = rng.integers(0, min(total, 50_000) + 1, 80)
    inside = rng.hypergeometric(size, total - size, support) + rng.integers(-9, 10, 80)
    inside = inside.clip(np.maximum(0, support - total + size), np.minimum(support, size))
    expected = [
        stats.fisher_exact([[a, n - a], [size - a, total - size - n + a]]).pvalue
        for a, n in zip(inside.tolist(), support.tolist(), strict=True)
    ]
    assert np.exp(fisher_log_p(inside, support, size, log_factorials(total))) == pytest.approx(
        expected, rel=1e-7, abs=0
    )


def test_the_interval_is_built_from_wilsons():
    ours, theirs = (stats.binomtest(*side).proportion_ci(method="wilson") for side in ((56, 70), (48, 80)))
    low = 0.2 - np.hypot(0.8 - ours.low, theirs.high - 0.6)
    high = 0.2 + np.hypot(ours.high - 0.8, 0.6 - theirs.low)
    assert newcombe(56, 70, 48, 80) == pytest.approx((low, high))


def planted(seed, patterns, customers=2000, items=20):
    """Random histories. In the first half of them, each pattern is put into 30%."""
    rng = random.Random(seed)
    sequences = [[[f"i{rng.randrange(items)}"] for _ in range(rng.randint(6, 12))] for _ in range(customers)]
    for sequence in sequences[: customers // 2]:
        for pattern in patterns:
            if rng.random() < 0.3:
                for place, item in zip(
                    sorted(rng.sample(range(len(sequence)), len(pattern))), pattern, strict=True
                ):
                    sequence[place] = [item]
    return sequences, {
        number + 1: "ill" if number < customers // 2 else "well" for number in range(customers)
    }


@pytest.mark.parametrize(
    "patterns", [[["i1", "i2", "i3"]], [["x", "y", "z"]], [["i1", "i2", "i3"], ["i1", "i7", "i8"]]]
)
def test_planted_patterns_come_first_and_nearly_alone(patterns, monkeypatch):
    monkeypatch.setattr(redundancy, "PAIRS_AT_ONCE", 3000)
    sequences, cohorts = planted(1, patterns)
    lattice = parspade.mine(sequences, "1%")
    listed = lattice.contrast(cohorts=cohorts, as_text=True)["pattern"].to_pylist()
    assert set(listed[: len(patterns)]) == {" -> ".join(pattern) for pattern in patterns}
    assert len(listed) <= len(patterns) + 2
    assert lattice.contrast(cohorts=cohorts, top=1, as_text=True)["pattern"].to_pylist() == listed[:1]


def test_a_part_that_is_stronger_by_chance_gives_way_to_the_whole():
    sequences = [["x", "y", "z"]] * 60 + [["y", "z"]] + [["a"]] * 339
    cohorts = {number + 1: number < 200 for number in range(400)}
    lattice = parspade.mine([[[item] for item in each] for each in sequences], 10)
    assert lattice.contrast(cohorts=cohorts, exclude="a", any_length=True, as_text=True)[
        "pattern"
    ].to_pylist() == ["x -> y -> z"]


def test_no_two_listed_patterns_have_the_same_customers():
    rng = random.Random(4)
    sequences = [
        [["start"], *([rng.choice("abcdef")] for _ in range(4 + number % 2 * 6))] for number in range(600)
    ]
    lattice = parspade.mine(sequences, "5%", max_length=4)
    listed = lattice.contrast(cohorts={number + 1: number % 2 for number in range(600)}, any_length=True)
    columns = lattice.features(listed).matrix.toarray().T
    assert len(np.unique(columns, axis=0)) == len(listed) > 2
    assert not any(["start"] in pattern for pattern in listed["pattern"].to_pylist())


def test_shuffled_cohorts_rarely_list_anything(caplog):
    sequences, cohorts = planted(2, [["i1", "i2", "i3"]], customers=400)
    lattice, rng, false = parspade.mine(sequences, "3%"), random.Random(0), 0
    for _ in range(100):
        shuffled = dict(zip(cohorts, rng.sample(list(cohorts.values()), len(cohorts)), strict=True))
        false += lattice.contrast(cohorts=shuffled, count=True, n_jobs=1) > 0
    assert false <= 5
    assert f"No pattern passes --alpha 0.05. Tested: {len(lattice):,} patterns" in caplog.text


def failing_by_chance(seed, lengths, items=12):
    """Random histories, in which 2% of the items are `fail`."""
    rng = np.random.default_rng(seed)
    item = rng.integers(0, items, lengths.sum()).astype("U5")
    item[rng.random(len(item)) < 0.02] = "fail"
    return {"customer": np.arange(len(lengths)).repeat(lengths), "time": np.arange(len(item)), "item": item}


def test_an_outcome_by_chance_rarely_lists_anything():
    listing = misled = 0
    for seed in range(40):
        lengths = np.random.default_rng(seed).integers(*((3, 12, 3000), (2, 150, 800))[seed % 2])
        lattice = parspade.mine(pa.table(failing_by_chance(seed, lengths)), "3%", max_length=2, n_jobs=1)
        listing += lattice.contrast(outcome="fail", count=True, n_jobs=1) > 0
        misled += lattice.contrast(outcome="fail", any_length=True, top=1, count=True, n_jobs=1)
    assert listing <= 3 and misled > 30


def test_a_cause_is_listed_alone_though_its_cohort_has_longer_histories():
    rng, sequences = random.Random(0), []
    for number in range(4000):
        items = rng.choices("abcdefghijkl", k=rng.randint(3, 12 if number % 2 else 20))
        if number % 2 == 0 and rng.random() < 0.4:
            items[0], items[-1] = "a", "b"
        sequences.append([[item] for item in items])
    listed = parspade.mine(sequences, "5%", max_length=2).contrast(
        cohorts={number + 1: number % 2 for number in range(4000)}, as_text=True
    )
    assert listed["pattern"].to_pylist() == ["a -> b"]


def test_like_lengths_are_within_a_tenth_and_equal_where_they_are_many():
    lengths = np.concatenate([np.arange(3000), np.arange(500, 510).repeat(20)])
    strata = redundancy.like_lengths(lengths)
    for own in (lengths[strata == stratum] for stratum in range(strata.max() + 1)):
        assert own.max() + 0.5 < 1.1 * (own.min() + 0.5) and (own < own.max()).sum() < 16
    assert len(set(strata[3000:])) == 10 and strata.max() < 300


def mantel_haenszel(holders, inside, strata):
    surplus = variance = 0
    for stratum in set(strata):
        has, own = holders[strata == stratum], inside[strata == stratum]
        surplus += (has & own).sum() - has.sum() * own.mean()
        variance += has.sum() * (~has).sum() * own.mean() * (1 - own.mean()) / max(len(has) - 1, 1)
    return surplus / variance**0.5 if variance else 0


@pytest.mark.parametrize("sizes", [[600, 300], [5, 400, 1, 300]])
def test_strata_give_the_least_of_the_textbook_statistics(sizes):
    rng, cohorts = np.random.default_rng(len(sizes)), np.arange(len(sizes)).repeat(sizes)
    length = rng.integers(0, 4, len(cohorts))
    strata, kept, first = redundancy._Strata(np.array(sizes), length), [], np.full(len(cohorts), -1)
    for number in range(140):
        has, cohort = rng.random(len(cohorts)) < rng.choice([0.01, 0.05, 0.7]), rng.integers(len(sizes))
        holders, inside = np.flatnonzero(has).astype(np.int32), cohorts == cohort
        if number % 9 == 0:
            alike = strata.at_like_length(np.array([0, len(holders)]), holders, np.array([cohort]))
            assert alike[0] == pytest.approx(mantel_haenszel(has, inside, length))
            excesses = np.array([mantel_haenszel(has, inside, each) for each in [*kept, 4 * first + length]])
            for sign in (1, -1):
                least = (sign * excesses).min(keepdims=True)
                assert strata.is_echo(holders, cohort, sign, least + 1e-9)
                assert not strata.is_echo(holders, cohort, sign, least - 1e-9)
        strata.add(holders)
        kept.append(has)
        first[has & (first < 0)] = number


def test_cohorts_with_no_length_in_common(caplog):
    sequences = (
        [[*"ab", "stop", "ill", *"ccc"]] * 20 + [[*"ab", "stop", *"ccc"]] * 20 + [["ill", "stop"], ["a"]]
    )
    lattice = parspade.mine([[[item] for item in each] for each in sequences], 5)
    assert lattice.contrast(outcome="ill", count=True, any_length=True) == 1
    assert lattice.contrast(outcome="ill", count=True) == 0
    assert "None of them differs among histories of like length" in caplog.text
    caplog.clear()
    result = lattice.select_contrast(outcome="ill", cut_at="stop")
    assert (len(result), result.tested, result.sizes) == (0, 3, {"outcome": 20, "others": 20})
    assert "never reach --cut-at: 1 " in caplog.text and "outcome before --cut-at: 1 " in caplog.text
    assert "length" not in caplog.text


def test_customers_on_both_sides_get_no_p(tmp_path):
    def month(item, step):
        return oracle.as_table({f"c{n}": {1: {"a"}, 2: {item if n % step else "c"}} for n in range(12)})

    lattice = parspade.mine(month("b", 4), 3, store=tmp_path / "may")
    old = parspade.mine(month("b", 2), 9, store=tmp_path / "april")
    for against in (old, tmp_path / "april", month("b", 2)):
        (row,) = lattice.contrast(against=against, include="b", as_text=True).to_pylist()
        assert (row["pattern"], row["cohorts"]) == ("b", {"store": 9, "against": 6})
        assert (row["difference"], row["p"], row["p_adjusted"], row["low"]) == (0.25, None, None, None)
    with pytest.raises(ParspadeError, match="Give the whole store"):
        lattice.contrast(against=shutil.copy(tmp_path / "april/lattice.arrow", tmp_path / "april.arrow"))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, UsageError, "Give one of"),
        ({"outcome": "a", "cohorts": {1: "x"}}, UsageError, "Give one of"),
        ({"outcome": "a", "alpha": 0}, UsageError, "--alpha"),
        ({"outcome": "a", "cut_at": "a"}, UsageError, "both"),
        ({"outcome": "absent"}, ParspadeError, "'outcome' has no customers"),
        ({"cohorts": {1: "x", 2: "x"}}, ParspadeError, "two or more cohorts"),
    ],
)
def test_questions_without_an_answer(options, error, message):
    with pytest.raises(error, match=message):
        parspade.mine([["a", "b"], ["b"]], 1).contrast(**options)


def test_histories_that_are_cut_to_nothing():
    result = parspade.mine([["a", "ill"], ["a"]], 1).select_contrast(outcome="ill", cut_at="a", all=True)
    assert (len(result.table()), result.sizes) == (0, {"outcome": 1, "others": 1})


@pytest.mark.parametrize(
    ("name", "content", "shares_ids"),
    [
        ("log.csv", "customer,time,item\nu,1,a\nv,1,a\n7,1,b\n", True),
        ("log.jsonl", '{"customer": 1, "time": 1, "item": "a"}\n', True),
        ("log.cspade", "1 1 1 5\n2 1 1 5\n", True),
        ("log.spmf", "5 -1 -2\n5 -1 -2\n", False),
    ],
)
def test_numeric_ids_make_two_sides_dependent_too(tmp_path, name, content, shares_ids):
    (source := tmp_path / name).write_text(content)
    lattice = parspade.mine(source, 1, store=tmp_path / "store", n_jobs=1)
    assert (lattice.contrast(against=source, all=True)["p"].null_count > 0) == shares_ids
