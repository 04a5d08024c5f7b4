import random
from fractions import Fraction

import numpy as np
import oracle
import pytest
import query_oracle as slow
from query_oracle import frozen, random_case

import parspade
from parspade.errors import LimitError, UsageError
from parspade.queries.rules import measures


@pytest.mark.parametrize("seed", range(40))
def test_rules_equal_brute_force(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(measures, "_RULES_AT_ONCE", 300)
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store")
    groups = (
        {"cc": ["c", "d"]} if seed % 4 == 0 and not {"c", "d"} & {*case.limits.get("ends_with", ())} else {}
    )
    database = slow.relabel(case.database, groups)
    min_count = case.min_count + bool(groups)
    frequent = [p for p in case.mine(min_count, database) if not groups or "cc" in slow.flat(p)]
    for kind in ("next", "any"):
        every = slow.rules(case, database, frequent, kind)
        for attempt in range(4):
            filters = slow.random_filters(rng) if attempt == 3 else {}
            then = rng.choice(slow.ITEMS) if attempt == 2 else None
            confidence, gain = rng.choice(["0", "0.5", "0.6", "1"]), rng.choice([None, "0", "0.1", "0.25"])
            lift = rng.choice([None, "1", "1.2"]) if kind == "next" else None
            sort = rng.choice(["confidence", "support", "lift"][: 3 if kind == "next" else 2])
            expected = {
                sides: rule
                for sides, rule in every.items()
                if slow.passes(rule["pattern"], filters)
                and then in (None, *rule["pattern"][-1])
                and rule["confidence"] >= Fraction(confidence)
                and (lift is None or rule["lift"] >= Fraction(lift))
                and (gain is None or (rule["improvement"] > 0 and rule["improvement"] >= Fraction(gain)))
            }
            options = {"kind": kind, "then": then, "sort": sort, "group": groups, "min_support": min_count}
            options |= {"min_confidence": confidence, "min_lift": lift, "min_improvement": gain, **filters}
            found = case.lattice.rules(**options).to_pylist()
            sides = [(frozen(row["antecedent"]), frozen(row["consequent"])) for row in found]
            assert sorted(sides) == sorted(expected)
            exact = [expected[side] for side in sides]
            for name in ("support", "confidence", "lift")[: 3 if kind == "next" else 2]:
                assert [row[name] for row in found] == [float(rule[name]) for rule in exact]
            keys = [(-r[sort], -r["confidence"], slow.sort_key(r["pattern"], r["support"])) for r in exact]
            assert keys == sorted(keys)
            assert case.lattice.rules(count=True, **options) == len(found)
            assert case.lattice.select_rules(**options).table(3, 4).to_pylist() == found[3:7]


@pytest.mark.parametrize("seed", range(8))
def test_timing_equals_brute_force(seed, tmp_path):
    case = random_case(random.Random(seed), tmp_path / "store")
    found = case.lattice.rules(timing=True, top=25).to_pylist()
    assert len(found) == min(25, sum(len(pattern) > 1 for pattern in case.mine()))
    for rule in found:
        pattern = rule["antecedent"] + rule["consequent"]
        times = [slow.first_occurrence(history, pattern, **case.gaps) for history in case.database.values()]
        quartiles = np.quantile(np.diff(list(filter(None, times))), [0.25, 0.5, 0.75], axis=0)
        assert [rule["q1"], rule["median"], rule["q3"]] == quartiles.tolist()


@pytest.fixture(scope="module")
def lattice():
    return parspade.mine(oracle.as_table(oracle.random_database(random.Random(0))), min_support=2)


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "all"},
        {"sort": "length"},
        {"min_confidence": 50},
        {"min_confidence": "nan"},
        {"min_lift": "high"},
        {"kind": "any", "min_lift": 1},
        {"kind": "any", "sort": "lift"},
    ],
)
def test_wrong_options(lattice, options):
    with pytest.raises(UsageError):
        lattice.rules(**options)


def test_confidence_as_a_percentage(lattice):
    assert lattice.rules(min_confidence="60%").equals(lattice.rules(min_confidence=0.6))


def test_too_many_rules_fail(lattice):
    with pytest.raises(LimitError, match="--min-confidence"):
        lattice.rules(kind="any", max_patterns=10)


@pytest.mark.parametrize("seed", range(6))
def test_top_rules_are_the_first_of_all(seed):
    database = oracle.random_database(random.Random(seed), 7, "abc", 5, 1 + seed % 2)
    lattice = parspade.mine(oracle.as_table(database), 2, ends_with="a" if seed > 3 else None, n_jobs=1)
    for kind, sort in (("next", "lift"), ("next", "confidence"), ("any", "confidence"), ("any", "support")):
        for least in (0, 0.8):
            options = {"kind": kind, "sort": sort, "min_confidence": least}
            every = lattice.rules(**options).to_pylist()
            for top in (1, 4, 25, 10_000):
                assert lattice.rules(top=top, **options).to_pylist() == every[:top]
