import logging
import random
import shutil

import oracle
import pyarrow as pa
import pytest
import query_oracle as slow
from query_oracle import in_order, random_case, random_filters, rows

import parspade
from parspade.errors import InputError, ParspadeError, StoreError, UsageError
from parspade.queries import border, results

SHOP = {
    "ann": {1: {"tea", "milk"}, 2: {"bread"}, 3: {"chips"}},
    "bob": {1: {"tea"}, 2: {"bread", "milk"}, 4: {"cookies"}},
    "cy": {1: {"tea"}, 5: {"bread"}},
}


@pytest.fixture
def shop(tmp_path):
    return parspade.mine(oracle.as_table(SHOP), min_support=2, store=tmp_path / "shop")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(results, "PAGE_ITEMS", 40)
    monkeypatch.setattr(border, "PAGE_ITEMS", 40)
    monkeypatch.setattr(border, "CANDIDATES_AT_ONCE", 60)


@pytest.mark.parametrize("seed", range(40))
def test_filters_equal_brute_force(seed, tmp_path, small_batches):
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store")
    frequent = case.mine()
    assert len(case.lattice) == len(frequent)
    for kind in [{}, {"closed": True}, {"maximal": True}] * 5:
        filters = random_filters(rng) | kind | {"min_support": case.min_count + rng.choice([0, 0, 1])}
        expected = in_order(slow.select(frequent, filters, case.contiguous))
        top, offset = rng.randint(1, 20), rng.randint(0, 12)
        assert rows(case.lattice.query(**filters)) == expected
        assert case.lattice.query(count=True, **filters) == len(expected)
        assert rows(case.lattice.query(top=top, **filters)) == expected[:top]
        assert rows(case.lattice.select(top=top, **filters).table(offset, 5)) == expected[:top][offset:][:5]
        assert case.lattice.support_counts(**filters).to_pylist() == [
            {"support": least, "patterns": sum(support >= least for _, support in expected)}
            for least in sorted({support for _, support in expected})
        ]


@pytest.mark.parametrize("seed", range(24))
def test_border_equals_its_definition(seed, tmp_path, small_batches):
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store", ends_with=False)
    min_count = case.min_count + rng.randint(0, 1)
    whole = slow.border(case, min_count)
    for filters in ({}, random_filters(rng)):
        expected = in_order({p: support for p, support in whole.items() if slow.passes(p, filters)})
        result = case.lattice.select(border=True, min_support=min_count, **filters)
        assert rows(result.table()) == expected
        assert len(result) == len(expected)
        assert rows(result.table(7, 30)) == expected[7:37]
        for top in (1, 3, 10, 40):
            result = case.lattice.select(border=True, min_support=min_count, top=top, **filters)
            assert (rows(result.table()), len(result)) == (expected[:top], len(expected[:top]))


@pytest.mark.parametrize("limits", [{}, {"max_gap": 2}, {"max_window": 3}, {"max_events": 2}])
def test_the_top_of_the_border_is_right_after_updates_and_may_need_no_search(limits, tmp_path, monkeypatch):
    rng = random.Random(0)

    def batch(size):
        return [[rng.sample("abcdefg", rng.randint(1, 2)) for _ in range(5)] for _ in range(size)]

    lattice = parspade.mine(batch(300), "10%", store=tmp_path / "store", n_jobs=1, **limits)
    for change in ({"source": batch(5)}, {"source": batch(6)}, {"forget": ["1", "2"]}):
        lattice.update(**change)
        for min_support in ("10%", "13%"):
            whole = rows(lattice.query(border=True, min_support=min_support))
            for top in (5, 30, 100, 300):
                assert rows(lattice.query(border=True, min_support=min_support, top=top)) == whole[:top]
    monkeypatch.setattr("parspade.mining.derived.mine_again", None)
    assert rows(lattice.query(border=True, min_support="13%", top=5)) == whole[:5]


@pytest.mark.parametrize("seed", range(24))
def test_groups_equal_mining_relabelled_data(seed, tmp_path):
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store")
    items = [item for item in slow.ITEMS if item not in case.limits.get("ends_with", ())]
    groups = {name: rng.sample(items, 2) for name in rng.sample(["A", "cc", "z"], rng.randint(1, 2))}
    min_count = case.min_count + 1
    frequent = case.mine(min_count, slow.relabel(case.database, groups))
    for kind in ({}, {"closed": True}, {"maximal": True}):
        filters = random_filters(rng, [*slow.ITEMS, *groups]) | kind if kind else {}
        chosen = slow.select(frequent, filters, case.contiguous)
        expected = {p: support for p, support in chosen.items() if groups.keys() & slow.flat(p)}
        assert rows(case.lattice.query(group=groups, min_support=min_count, **filters)) == in_order(expected)


@pytest.mark.parametrize("seed", range(20))
def test_links_equal_brute_force(seed, tmp_path):
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store")
    frequent = case.mine()
    for pattern in [*rng.sample(sorted(frequent), min(len(frequent), 12)), (("a",), ("b", "e"), ("c",))]:
        below = {p: frequent[p] for p in slow.drops(pattern, case.contiguous) if p in frequent}
        above = {p: support for p, support in frequent.items() if pattern in slow.drops(p, case.contiguous)}
        table = case.lattice.links(pattern)
        assert rows(table) == in_order(below) + in_order(above)
        assert table["link"].to_pylist() == ["sub"] * len(below) + ["super"] * len(above)


@pytest.mark.parametrize("seed", range(10))
def test_since_keeps_what_was_not_frequent(seed, tmp_path):
    rng = random.Random(seed)
    case = random_case(rng, tmp_path / "store")
    before = oracle.random_database(rng, items="bcdeX")
    parspade.mine(oracle.as_table(before), min_support=2, store=tmp_path / "old", **case.gaps)
    known = oracle.mine(before, 2, **case.gaps)
    expected = {pattern: support for pattern, support in case.mine().items() if pattern not in known}
    assert rows(case.lattice.query(since=tmp_path / "old")) == in_order(expected)


def test_since_with_groups_mines_them_in_the_old_store(shop, tmp_path):
    shutil.copytree(shop.path, tmp_path / "old")
    shop.update(oracle.as_table({"ann": {9: {"tea"}}, "bob": {9: {"tea"}}}))
    groups = {"snacks": ["chips", "cookies"]}
    new = oracle.as_dict(shop.query(group=groups, since=tmp_path / "old", max_length=2))
    assert new == {(("snacks",), ("tea",)): 2}


def test_closed_sees_past_patterns_that_end_in_no_target():
    database = {name: dict(enumerate([{"a"}, {"T"}, {"b"}, {"T"}])) for name in "xy"}
    lattice = parspade.mine(oracle.as_table(database), min_support=2, max_gap=1, ends_with=["T"])
    assert rows(lattice.query(closed=True)) == [((("a",), ("T",), ("b",), ("T",)), 2)]


def test_order_holds_for_patterns_too_long_for_one_key():
    rng = random.Random(0)
    stem = [{rng.choice("abc")} for _ in range(45)]
    database = {f"c{n}": dict(enumerate([*stem, {rng.choice("abc")}, *stem[:9]])) for n in range(4)}
    table = parspade.mine(oracle.as_table(database), min_support=1, max_gap=1).query()
    assert max(table["length"].to_pylist()) == 55
    assert rows(table) == in_order(oracle.as_dict(table))


def test_top_finds_patterns_beyond_the_first_rows():
    rng = random.Random(1)
    labels = [f"i{number}" for number in range(30)]
    database = oracle.random_database(rng, customers=90, items=labels, events=10, event_size=4)
    lattice = parspade.mine(oracle.as_table(database), min_support=3)
    assert len(lattice) > 5000
    for filters in ({}, {"min_length": 4}):
        assert lattice.query(top=30, **filters).equals(lattice.query(**filters)[:30])


def test_columns(shop):
    table = shop.query(include="bread", min_length=2)
    assert table.schema.field("pattern").type == pa.list_(pa.list_(pa.string()))
    assert table.to_pylist() == [
        {"pattern": [["tea"], ["bread"]], "support": 3, "frequency": 1.0, "length": 2}
    ]
    assert shop.query(min_support=10**12).schema == table.schema


def test_lower_support_names_the_update(shop):
    with pytest.raises(ParspadeError, match=r"parspade update \S*shop --min-support 1"):
        shop.query(min_support=1)


@pytest.mark.parametrize(
    ("options", "notice"),
    [
        ({"include": "Tee"}, "no item 'Tee'. Nearest: 'tea'"),
        ({"exclude": " chips "}, "'chips' is not frequent: its support is 1"),
        ({"top": 99}, "fewer than 99 such patterns: 4"),
        ({"top": 2}, "reached at support 3. 1 more"),
        ({"group": "snacks=chips,cokies"}, "Nearest: 'cookies'"),
        ({"group": "snacks=chips,cookies", "include": "chips"}, "the group 'snacks' stands for it"),
    ],
)
def test_notices(shop, caplog, options, notice):
    with caplog.at_level(logging.INFO, "parspade"):
        shop.query(**options)
    assert notice in caplog.text


def test_notices_of_what_was_not_mined(tmp_path, caplog):
    limits = {"ends_with": "bread", "max_length": 3, "max_events": 2}
    lattice = parspade.mine(oracle.as_table(SHOP), min_support=2, store=tmp_path / "shop", **limits)
    caplog.clear()
    assert lattice.query(ends_with="bread", include="tea", min_length=2, min_events=2, count=True) == 1
    assert caplog.messages == []
    lattice.query(ends_with="milk")
    lattice.rules(then="milk")
    lattice.query(min_length=4, min_events=3)
    assert caplog.messages == [
        *["The store was mined for patterns that end with 'bread', and lacks all others."] * 2,
        "The store was mined with --max-length 3, and lacks longer patterns.",
        "The store was mined with --max-events 2, and lacks longer patterns.",
    ]


def test_features_of_a_data_frame(shop):
    matrix, _, patterns = shop.features(shop.query().to_pandas())
    assert matrix.sum(axis=0).tolist() == shop.query()["support"].to_pylist()
    assert patterns.to_pylist() == shop.query()["pattern"].to_pylist()


def test_features_name_the_items_that_the_data_lacks(shop, caplog):
    shop.features(shop.query(group="snacks=chips,cookies"))
    shop.features(list("uvwxyz"))
    assert caplog.messages == [
        "The data has no item 'snacks'.",
        "The data lacks 6 of the patterns' items, such as 'u'.",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "--top"),
        ({"min_length": 1.5}, "--min-length"),
        ({"min_length": 3, "max_length": 2}, "above"),
        ({"closed": True, "maximal": True}, "only one"),
        ({"closed": True, "border": True}, "only one"),
        ({"includes": "tea"}, "no option 'includes'"),
        ({"group": "snacks"}, "snacks=chips,cookies"),
        ({"group": "tea=chips"}, "named like an item"),
        ({"group": 5}, "snacks=chips,cookies"),
        ({"since": 5}, "--since must be a path"),
        ({"taxonomy": {"snacks": ["chips"]}}, "--taxonomy must be a path"),
    ],
)
def test_wrong_options(shop, options, message):
    with pytest.raises(UsageError, match=message):
        shop.query(**options)


@pytest.mark.parametrize(
    "content",
    [
        b"item,group\nchips,snacks\ncookies,snacks\n",
        b"chips,snacks\ncookies,snacks",
        b"product,category\nchips,snacks\ncookies,snacks\ntea,\n",
        b"\xef\xbb\xbfGroup;Item;note\r\nsnacks; chips ;x\r\n\r\nsnacks;cookies;y\r\n",
        "item\tgroup\nchips\tsnacks\ncookies\tsnacks\n".encode("utf-16"),
    ],
)
def test_taxonomy_files(shop, tmp_path, content):
    (tmp_path / "groups.csv").write_bytes(content)
    expected = shop.query(group="snacks=chips,cookies")
    assert len(expected) > 0
    assert shop.query(taxonomy=tmp_path / "groups.csv").equals(expected)


@pytest.mark.parametrize("content", ["", "chips\ncookies\n", "chips,snacks,food\n"])
def test_unclear_taxonomy_is_refused(shop, tmp_path, content):
    (tmp_path / "groups.csv").write_text(content)
    with pytest.raises(InputError, match=r"groups\.csv"):
        shop.query(taxonomy=tmp_path / "groups.csv")


def test_lone_lattice_file(shop, tmp_path):
    alone = parspade.open(shutil.copy(shop.path / "lattice.arrow", tmp_path / "alone.arrow"))
    assert alone.query(closed=True).equals(shop.query(closed=True))
    assert alone.rules(min_improvement=0).equals(shop.rules(min_improvement=0))
    for question in (
        lambda: alone.query(border=True),
        lambda: alone.query(group="snacks=chips"),
        lambda: alone.rules(timing=True),
        lambda: alone.match("tea"),
    ):
        with pytest.raises(StoreError, match="idlists"):
            question()


def test_refresh_follows_another_handle(shop):
    reader = parspade.open(shop.path)
    shop.update(oracle.as_table({"cy": {6: {"chips"}}}))
    assert reader.query(include="chips", count=True) == 0
    assert reader.refresh()
    assert reader.query().equals(shop.query())
    assert not reader.refresh()


def test_reader_reopens_a_store_whose_idlists_are_gone(shop):
    reader = parspade.open(shop.path)
    parspade.mine(oracle.as_table({"dee": {1: {"tea"}}}), min_support=1, store=shop.path, overwrite=True)
    assert reader.match("tea")["customer"].to_pylist() == ["dee"]


def test_lattice_kept_nowhere():
    lattice = parspade.mine([[["<b>"]]], min_support=1)
    assert "1 patterns" in repr(lattice)
    assert "&lt;b&gt;" in lattice._repr_html_()
    with pytest.raises(StoreError, match="kept nowhere"):
        lattice.update([[["a"]]])
