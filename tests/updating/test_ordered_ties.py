"""--ties ordered, from the rows to the answers. The oracle gives each step its own time within its day."""

import random
from itertools import combinations, pairwise

import oracle
import pyarrow as pa
import pytest

import parspade
from parspade.errors import InputError
from parspade.store.provenance import ledger_invariants

DAY = 1000  # of the oracle's times


def write(path, rows):
    path.write_text("customer,time,item\n" + "".join(f"{who},{day},{items}\n" for who, day, items in rows))
    return path


def mine(source, tmp_path, min_count=1, overlap=None, **options):
    return parspade.mine(
        source,
        min_count,
        store=tmp_path / "store",
        ties="ordered",
        item_separator="+",
        overlap=overlap,
        **options,
    )


def expected(rows):
    """{customer: [(day, items)]}"""
    histories = {}
    for who, day, items in sorted(rows, key=lambda row: row[1]):
        histories.setdefault(who, []).append((day, set(items.split("+"))))
    return histories


def stored(lattice):
    snapshot, found = lattice.snapshot, {}
    assert [rule for holds, rule in ledger_invariants(snapshot) if not holds] == []
    for histories in snapshot.idlists("A test").histories():
        for customer, time, item, opens in zip(
            histories.owners(), histories.time, histories.item, histories.opens_event(), strict=True
        ):
            history = found.setdefault(histories.customers[customer].as_py(), [])
            history += [(time, set())] * int(opens)
            history[-1][1].add(snapshot.tree.labels[item].as_py())
    return found


def patterns(rows, min_count, max_length=3):
    database = {
        who: {day * DAY + place: items for place, (day, items) in enumerate(history)}
        for who, history in expected(rows).items()
    }
    return oracle.mine(database, min_count, max_length)


def some_rows(rng, count, days=4, customers=6):
    steps = ["a", "b", "c", "d", "a+b", "c+d"]
    return [(f"c{rng.randrange(customers)}", rng.randrange(days), rng.choice(steps)) for _ in range(count)]


@pytest.mark.parametrize("seed", range(6))
def test_steps_follow_their_batches_through_every_change(tmp_path, tuning, seed):
    rng, tuning.block_entries, tuning.piece_bytes = random.Random(seed), 30, 100
    batches = {write(tmp_path / f"{n}.csv", rows := some_rows(rng, 15)): rows for n in range(2)}
    lattice = mine(list(batches), tmp_path, 3, "follow", max_length=3)
    for number in range(2, 10):
        path, more = rng.choice(list(batches)), some_rows(rng, 15)
        change = rng.choice(["add", "grow", "replace", "retract"][: 2 + len(batches)])
        if change == "retract":
            del batches[path]
            lattice.update(retract=path)
        else:
            path = tmp_path / f"{number}.csv" if change == "add" else path
            batches[path] = batches[path] + more if change == "grow" else more
            lattice.update(write(path, batches[path]), replace=change == "replace", overlap="follow")
        rows = [row for each in batches.values() for row in each]
        assert stored(lattice) == expected(rows)
        assert oracle.as_dict(lattice.query()) == patterns(rows, 3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("one_name", [False, True])
def test_a_rolling_export_doubles_no_step(tmp_path, tuning, seed, one_name):
    rng, tuning.block_entries = random.Random(seed), 60
    rows = sorted(some_rows(rng, 200, days=8), key=lambda row: row[1])
    # Each begins with a day, and ends within one.
    windows = [[row for row in rows[:stop] if row[1] >= rows[stop - 1][1] - 3] for stop in range(80, 201, 30)]
    names = [tmp_path / f"{0 if one_name else n}.csv" for n in range(len(windows))]
    lattice = mine(write(names[0], windows[0]), tmp_path, 3, max_length=2)
    for name, window in zip(names[1:], windows[1:], strict=True):
        lattice.update(write(name, window), append=one_name, overlap="repeat")
    assert stored(lattice) == expected(rows) and oracle.as_dict(lattice.query()) == patterns(rows, 3, 2)
    if not one_name:
        assert stored(mine(names, tmp_path / "fresh", 3, "repeat", max_length=2)) == expected(rows)
        lattice.update(retract=[2, 5])
        assert stored(lattice) == expected(rows[:170])


def test_an_export_may_be_cut_within_a_day_or_gain_a_late_step(tmp_path):
    others = [(who, 2, item) for who in "pqrst" for item in "xyz"]
    first = [("cut", 1, item) for item in "abc"] + [("late", 2, item) for item in "abc"]
    second = [("cut", 1, item) for item in "caef"] + [("late", 2, item) for item in "adbc"]
    lattice = mine(
        [write(tmp_path / "1.csv", first + others * 2), write(tmp_path / "2.csv", second + others * 2)],
        tmp_path,
        9,
        "repeat",
    )
    steps = {who: "".join(min(items) for _, items in history) for who, history in stored(lattice).items()}
    assert (steps["cut"], steps["late"], steps["p"]) == ("abcaef", "adbc", "xyzxyz")
    lattice.update(retract=2)
    assert stored(lattice) == expected(first + others * 2)


@pytest.mark.parametrize(
    ("word", "doubled"),
    [({"overlap": "follow"}, True), ({"reapply": True}, True), ({"overlap": "repeat"}, False)],
)
def test_the_user_says_whether_a_step_in_the_next_file_is_new(tmp_path, word, doubled):
    first, second = [("a", 1, "y"), ("a", 2, "x")], [("a", 2, "x"), ("a", 3, "y")]
    lattice = mine(write(tmp_path / "1.csv", first), tmp_path)
    with pytest.raises(InputError, match=r"2.csv shares a customer and a time with batch 1.*--overlap"):
        lattice.update(write(tmp_path / "2.csv", second))
    with pytest.raises(InputError, match="--overlap"):
        mine([tmp_path / "1.csv", tmp_path / "2.csv"], tmp_path / "fresh")
    lattice.update(tmp_path / "2.csv", **word)
    assert stored(lattice) == expected(first + second[not doubled :])


def test_an_earlier_file_that_grows_into_a_later_one_needs_the_word_too(tmp_path):
    first, second, more = [("a", 1, "y")], [("a", 2, "x")], [("a", 2, "x")]
    lattice = mine([write(tmp_path / "1.csv", first), write(tmp_path / "2.csv", second)], tmp_path)
    with pytest.raises(InputError, match=r"1.csv shares a customer and a time with batch 2"):
        lattice.update(write(tmp_path / "1.csv", first + more))
    lattice.update(tmp_path / "1.csv", overlap="repeat")
    assert stored(lattice) == expected(first + second)


def test_a_retry_adds_nothing_and_another_order_is_a_correction(tmp_path):
    frame = pa.table({"customer": ["b", "b"], "time": [1, 1], "item": ["x", "z"]})
    lattice = mine([write(tmp_path / "1.csv", [("a", 1, "x"), ("a", 1, "y")]), frame], tmp_path)
    assert lattice.update(frame).skipped_batches
    with pytest.raises(InputError, match="--overlap"):
        lattice.update(frame.take([1, 0]))
    with pytest.raises(InputError, match="--replace"):
        lattice.update(write(tmp_path / "1.csv", [("a", 1, "y"), ("a", 1, "x")]))
    lattice.update(tmp_path / "1.csv", replace=True)
    assert stored(lattice) == {"a": [(1, {"y"}), (1, {"x"})], "b": [(1, {"x"}), (1, {"z"})]}


def test_an_ignored_item_leaves_the_rest_of_its_step(tmp_path):
    lattice = mine(
        write(tmp_path / "1.csv", [("a", 1, "x"), ("a", 1, "spam+y")]), tmp_path, ignore_item="spam"
    )
    assert stored(lattice) == {"a": [(1, {"x"}), (1, {"y"})]}


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"max_gap": 0},
        {"max_gap": 1},
        {"min_gap": 1},
        {"max_window": 1},
        {"max_gap": 1, "gap_unit": "events"},
    ],
)
def test_the_time_between_tied_steps_is_zero(tmp_path, limits):
    rows = [(who, day, items[0]) for who, day, items in some_rows(random.Random(0), 50)]
    lattice = mine(write(tmp_path / "1.csv", rows[:35]), tmp_path, 2, max_length=3, **limits)
    lattice.update(write(tmp_path / "2.csv", rows[35:]), overlap="follow")
    holders = {}
    for who, history in expected(rows).items():
        steps = [(n if "gap_unit" in limits else day, min(items)) for n, (day, items) in enumerate(history)]
        for some in (some for length in (1, 2, 3) for some in combinations(steps, length)):
            gaps = [later[0] - earlier[0] for earlier, later in pairwise(some)]
            if sum(gaps) <= limits.get("max_window", 99) and all(
                limits.get("min_gap", 0) <= gap <= limits.get("max_gap", 99) for gap in gaps
            ):
                holders.setdefault(tuple((item,) for _, item in some), set()).add(who)
    supports = {pattern: len(who) for pattern, who in holders.items() if len(who) >= 2}
    assert oracle.as_dict(lattice.query()) == supports
    assert {pattern: lattice.match(pattern, count=True) for pattern in supports} == supports
    assert lattice.funnel("a -> b")["customers"][1].as_py() == len(holders.get((("a",), ("b",)), ()))


def test_groups_keep_the_steps(tmp_path):
    lattice = mine(write(tmp_path / "1.csv", [("a", 1, "y"), ("a", 1, "x")]), tmp_path)
    assert oracle.as_dict(lattice.query(group={"G": ["x", "y"]})) == {(("G",),): 1, (("G",), ("G",)): 1}


def test_a_contrast_keeps_the_steps_before_an_outcome_of_the_same_day(tmp_path):
    rows = [(f"ill{n}", 1, item) for n in range(20) for item in ("x", "flu", "y")]
    rows += [(f"well{n}", 1, "y") for n in range(20)]
    found = mine(write(tmp_path / "1.csv", rows), tmp_path, 5).contrast(outcome="flu", all=True)
    assert oracle.as_dict(found) == {(("x",),): 20, (("y",),): 20}
