"""Answers in a notebook and in pandas."""

import ast
import json
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import parspade
from parspade.errors import InputError, StoreError, UsageError
from parspade.model.notation import format_pattern

pd = pytest.importorskip("pandas")

EXAMPLES = Path(__file__).parents[2] / "examples"
LABEL, COHORT = "<img src=x> & $a^$", "<b>$c^$"


@pytest.fixture(scope="module")
def answers():
    steps = [[LABEL], ["b"], ["c"], ["d"]]
    lattice = parspade.mine([steps] * 30 + [[["e"], ["b"], ["f"], ["g"]]] * 30, 5, n_jobs=1)
    cohorts = {number: COHORT if number <= 30 else "rest" for number in range(1, 61)}
    return {
        "query": lattice.select(include=LABEL),
        "rules": lattice.select_rules(include=LABEL, timing=True),
        "match": lattice.select_matches(patterns=[steps]),
        "funnel": lattice.select_funnel(steps, cohorts=cohorts),
        "contrast": lattice.select_contrast(cohorts=cohorts),
        "summary": lattice.select_summary(),
    }


def cells(shown):
    page = ElementTree.fromstring(shown._repr_html_())
    assert {each.tag for each in page.iter()} <= {"div", "p", "table", "tr", "th", "td", "span"}
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


@pytest.mark.parametrize("name", ["query", "rules", "match", "funnel", "contrast", "summary"])
def test_an_answer_shows_as_a_table_with_labels_as_text(answers, name):
    answer = answers[name]
    rows = cells(answer)
    assert len(rows) == 1 + min(len(answer), 20) and len(set(map(len, rows))) == 1
    assert any(LABEL in cell for row in rows for cell in row) and "$a^$" not in answer._repr_html_()
    assert repr(answer).split()[: len(rows[0])] == " ".join(rows[0]).split()[: len(rows[0])]
    assert len(answer.to_pandas()) == len(answer)


def test_what_a_table_says(shop, answers):
    assert cells(shop.select(top=1)) == [["support", "frequency", "length", "pattern"], cells(shop)[1]]
    assert "The first 20 of 30 matches." in answers["match"]._repr_html_()
    assert repr(shop.select(min_length=99)) == "No patterns." and not cells(shop.select(min_length=99))
    assert "Passing alpha=0.05" in repr(answers["contrast"])
    frame = answers["contrast"].to_pandas().set_index("pattern")
    assert frame.loc[frame.index.str.contains("img"), f"rates.{COHORT}"].tolist() == [1]
    assert type(shop.query()) is type(shop.match("tea")) is pa.Table


@pytest.mark.parametrize("name", ["funnel", "contrast", "summary"])
def test_plots(answers, name, tmp_path):
    pytest.importorskip("matplotlib")
    assert answers[name].plot(tmp_path / "plot.svg")._repr_png_().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    with pytest.raises(UsageError, match="End its name with"):
        answers[name].plot(tmp_path / "plot.csv")
    with pytest.raises(UsageError, match="Only a funnel"):
        answers["query"].plot()


@pytest.mark.parametrize("ids", [[10, -3, 0, 2**62 + 1], [5, 2**64 - 1]])
def test_whole_number_ids_merge(ids):
    log = pd.DataFrame({"customer": ids, "time": 1, "item": "a"})
    lattice = parspade.mine(log, 1, n_jobs=1)
    assert len(lattice.select_matches("a").to_pandas(int_ids=True).merge(log, on="customer")) == len(ids)
    assert sorted(lattice.match("a", int_ids=True)["customer"].to_pylist()) == sorted(ids)
    assert lattice.match("b", int_ids=True)["customer"].type == pa.int64()
    assert sorted(lattice.features(["a"], int_ids=True).customers.to_pylist()) == sorted(ids)
    assert lattice.match("a")["customer"].type == pa.string()


@pytest.mark.parametrize("other", ["007", "ada", "0x7", "9" * 30])
def test_other_ids_never_become_numbers(other):
    lattice = parspade.mine(pa.table({"customer": ["7", other], "time": [1, 1], "item": ["a", "a"]}), 1)
    with pytest.raises(UsageError, match="int_ids=True needs"):
        lattice.match("a", int_ids=True)


@pytest.mark.parametrize(
    "options", [{}, {"closed": True}, {"max_gap": 1}, {"ends_with": "a"}, {"max_length": 1}]
)
def test_the_support_of_any_pattern(options):
    rng = random.Random(0)

    def events(labels, count):
        return [sorted(rng.sample(labels, rng.randint(1, 2))) for _ in range(count)]

    sequences = [events("abcd", 4) for _ in range(20)]
    lattice = parspade.mine(sequences, 6, n_jobs=1, **options)
    gaps = {name: value for name, value in options.items() if name == "max_gap"}
    for pattern in (events("aabbccdz", rng.randint(1, 3)) for _ in range(40)):
        pattern = [sorted(set(event)) for event in pattern]
        count = sum(oracle.contains(dict(enumerate(map(set, each))), pattern, **gaps) for each in sequences)
        assert lattice.support(pattern) == lattice.support(format_pattern(pattern)) == count


def test_support_in_a_stream_and_in_a_lone_file(shop, tmp_path):
    stream = parspade.mine([[["a"], ["b"]] * 4], 4, occurrences=True, max_gap=1)
    assert (stream.support("a -> b"), stream.support("b -> a")) == (4, 3)
    alone = parspade.open(shutil.copy(shop.path / "lattice.arrow", tmp_path / "copy.arrow"))
    assert alone.support("tea") == len(shop.match("tea"))
    with pytest.raises(StoreError, match="idlists"):
        alone.support("jam -> jam -> jam -> jam")


def test_a_taxonomy_as_a_frame_or_parquet(shop, tmp_path):
    frame = pd.DataFrame(
        {"Group": ["snacks", "snacks", None], "note": 1, "item": [" chips", "cookies", "tea"]}
    )
    pq.write_table(pa.table(frame), tmp_path / "groups.parquet")
    expected = shop.query(group="snacks=chips,cookies")
    two = frame[["item", "Group"]].set_axis(["product", "category"], axis=1)
    for given in (frame, pa.table(frame), tmp_path / "groups.parquet", two, frame.set_index("item")["Group"]):
        assert shop.query(taxonomy=given).equals(expected)
    with pytest.raises(InputError, match="two named 'item' and 'group'"):
        shop.query(taxonomy=frame.rename(columns={"item": "product"}))
    with pytest.raises(UsageError, match="can't be combined"):
        shop.query(taxonomy=frame, border=True)


def test_the_example_notebook_runs(tmp_path, in_the_test_folder):
    pytest.importorskip("sklearn"), pytest.importorskip("matplotlib")
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    names = {}
    for cell in json.loads(Path("trial.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *steps, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(steps, []), "cell", "exec"), names)
            shown = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
            assert any(getattr(shown, name, str)() for name in ("_repr_html_", "_repr_png_", "__repr__"))
    assert len(names["summary"]) and names["scores"].min() > 0.5
    assert (
        names["contrast"].to_pandas()["pattern"][0] == names["weights"].idxmax() == "import -> error -> help"
    )
