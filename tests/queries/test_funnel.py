import io
import itertools
import random
from math import inf

import numpy as np
import oracle
import pyarrow as pa
import pytest

import parspade
from parspade.errors import InputError, UsageError
from parspade.queries.formats import write


def first_occurrence(history, pattern, min_gap=0, max_gap=inf, max_window=inf, gap_unit="time", without=()):
    times = sorted(history)
    place = {time: number if gap_unit == "events" else time for number, time in enumerate(times)}
    for chosen in itertools.combinations(times, len(pattern)):
        steps = list(itertools.pairwise(chosen))
        if (
            all(history[time].issuperset(event) for time, event in zip(chosen, pattern, strict=True))
            and all(min_gap <= place[b] - place[a] <= max_gap for a, b in steps)
            and place[chosen[-1]] - place[chosen[0]] <= max_window
            and not any(a < time < b and history[time] & set(without) for a, b in steps for time in times)
        ):
            return list(chosen)
    return None


@pytest.mark.parametrize("seed", range(12))
def test_funnel_and_match_equal_brute_force(seed, tmp_path, tuning):
    tuning.block_entries = 100
    rng = random.Random(seed)
    database = oracle.random_database(rng, customers=30, events=9, event_size=2, times=14)
    stored = rng.choice([{}, {}, {"max_gap": 2}, {"min_gap": 2}, {"max_window": 3, "gap_unit": "events"}])
    lattice = parspade.mine(oracle.as_table(database), 30, store=tmp_path / "store", **stored)
    lattice.update(oracle.as_table({"c1": {20: {"a"}}}), forget="c2")
    database["c1"][20] = {"a"}
    del database["c2"]
    cohorts = {name: rng.choice("xy") for name in list(database)[3:]}
    for _ in range(6):
        pattern = [sorted(rng.sample("abcde", rng.choice([1, 1, 1, 2]))) for _ in range(rng.randint(1, 4))]
        limits = {
            "max_gap": rng.randint(2, 6),
            "max_window": rng.randint(3, 9),
            "without": rng.sample("abcde", rng.randint(1, 2)),
        }
        limits = {name: value for name, value in limits.items() if rng.random() < 0.6}
        first = {
            name: first_occurrence(database[name], pattern, **stored | limits) for name in sorted(database)
        }
        assert lattice.match(pattern, **limits).to_pylist() == [
            {"customer": name, "times": times} for name, times in first.items() if times
        ]
        rows = (
            lattice.funnel(pattern, **limits).to_pylist()
            + lattice.funnel(pattern, cohorts=cohorts, **limits).to_pylist()
        )
        assert [row["pattern"] for row in rows] == [pattern[: n + 1] for n in range(len(pattern))] * 3
        for row in rows:
            histories = [
                database[name] for name in database if row.get("cohort", 0) in (0, cohorts.get(name))
            ]
            found = [
                t for each in histories if (t := first_occurrence(each, row["pattern"], **stored | limits))
            ]
            if row["step"] == 1:
                before = len(histories)
            assert (row["customers"], row["frequency"]) == (len(found), len(found) / len(histories))
            assert row["share"] == (len(found) / before if before else None)
            gaps = [times[-1] - times[-2] for times in found if row["step"] > 1]
            quartiles = np.quantile(gaps, [0.25, 0.5, 0.75]).tolist() if gaps else [None] * 3
            assert [row["q1"], row["median"], row["q3"]] == quartiles
            before = len(found)


@pytest.fixture
def visits(tmp_path):
    database = {
        "1": {1: {"a"}, 2: {"x"}, 4: {"b"}},
        "2": {1: {"a"}, 3: {"b", "!b"}},
        "3": {1: {"a"}},
        "é": {1: {"b"}},
    }
    return parspade.mine(oracle.as_table(database), 4, store=tmp_path / "store")


def test_an_absent_item_is_reached_by_nobody(visits):
    table = visits.funnel("a -> nowhere -> b", as_text=True)
    assert table["pattern"].to_pylist() == ["a", "a -> nowhere", "a -> nowhere -> b"]
    assert table["customers"].to_pylist() == [3, 0, 0]
    assert visits.funnel("nowhere")["customers"].to_pylist() == [0]


def test_a_store_without_customers(visits):
    visits.update(forget=["1", "2", "3", "é"])
    write(visits.select_funnel("a -> b"), lines := io.BytesIO(), "table")
    assert lines.getvalue().splitlines()[1].split() == b"1 0 - - - - - a".split()


def test_rules_and_negations_show_the_right_form(visits):
    for ask in (visits.match, visits.funnel):
        with pytest.raises(UsageError, match="Write 'a -> b'"):
            ask("a => b")
        with pytest.raises(UsageError, match="'a -> b' --without x"):
            ask("a -> !x -> b")
    assert visits.match("a -> !b", count=True) == 1


@pytest.mark.parametrize(
    "content",
    [
        "1,p\n2,p\n3,q\né,q\n".encode(),
        "\ufeffid;plan\r\n1.0; p\r\n2.0;p\r\n\r\n3.0;q\r\ne\u0301;q\r\n1;p\r\n".encode(),
        '"","cohort","customer"\n"1","p","1"\n"2","p","2"\n"3","q","3"\n"4","q","é"\n'.encode(),
        "1\tp\n2\tp\n3\tq\né\tq\nstranger\tr\n".encode("utf-16"),
    ],
)
def test_cohort_files_as_users_save_them(visits, tmp_path, content):
    (tmp_path / "cohorts.csv").write_bytes(content)
    expected = visits.funnel("a -> b", cohorts={1: "p", 2.0: "p", "3": "q", "é": "q"})
    assert expected["customers"].to_pylist() == [2, 2, 1, 0]
    assert visits.funnel("a -> b", cohorts=tmp_path / "cohorts.csv").equals(expected)


def test_cohorts_from_frames(visits):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"id": [9, 1, 2, 3], "paid": [True, True, None, False]})[
        lambda rows: rows.id < 9
    ]
    expected = visits.funnel("a -> b", cohorts={"1": "true", "3": "false"})
    for cohorts in (frame, frame.iloc[[2, 0, 1]], frame.set_index("id"), frame.set_index("id").paid):
        assert visits.funnel("a -> b", cohorts=cohorts).equals(expected)


@pytest.mark.parametrize(
    ("cohorts", "message"),
    [
        (pa.table({"customer": [1, 1], "cohort": ["p", "q"]}), "'1' in two cohorts"),
        ({"x": "p"}, "none of the store's customers"),
        ({}, "none of the store's customers"),
        (pa.table({"a": [1], "b": [1], "c": [1]}), "two columns"),
    ],
)
def test_unclear_cohorts_are_refused(visits, cohorts, message):
    with pytest.raises(InputError, match=message):
        visits.funnel("a", cohorts=cohorts)


def test_a_character_that_the_font_lacks_gives_one_notice(cli, tmp_path):
    parspade.mine([[["緑茶"], ["牛乳"]]], 1, store=tmp_path / "store")
    errors = cli("funnel", "store", "緑茶 -> 牛乳", "--plot", "funnel.png").stderr
    assert errors.count("font") == 2 and "Glyph" not in errors
