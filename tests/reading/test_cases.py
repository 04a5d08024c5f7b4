"""Small inputs in the shapes that users bring. The two tables in cases/ have the right result of each."""

import csv
import shlex
from pathlib import Path

import pytest
from test_log_shapes import supports

import parspade
from parspade.errors import InputError

CASES = Path(__file__).parent / "cases"
EXPECTED = [
    case
    for table in ("expected.tsv", "expected-more.tsv")
    for case in csv.DictReader((CASES / table).read_text().splitlines(), delimiter="\t")
]
# The items of each case whose items aren't fern, moss and reed.
LABELS = {
    name: labels.split("/")
    for labels, names in {
        "ad/buy/mail/search": "paths.csv paths-as-items.csv list-text.csv lines.txt no-header.csv log.xes "
        "nested-events.jsonl properties.jsonl same-day.csv",
        "bun/jam/tea": "nested-lists.jsonl basket-cells.csv list-cells.csv comma-baskets.dat months.csv",
        "bill/pack/ship": "list-of-cases.csv",
        "job/leave/school": "wide.csv",
        "1/2/3": "spmf-valued.txt spmf-utility.txt",
        "check+end/check+start/pay+end/pay+start": "two-column-item.csv",
        "jam/tea": "local-days.csv",
        "301/512/77": "four-columns.tsv",
        "Read scale/[Skill: add, carry]/[Skill: halve]": "bracket-labels.tsv",
    }.items()
    for name in names.split()
}
# The options that answer a refusal. The other formats have recipes, which the docs' tests run.
ANSWERS = {
    "week-beside-timestamp.csv": "--time transaction_timestamp",
    "date-beside-offset.csv": "--time elapsed",
    "begin-and-end.csv": "--time 'Begin Time'",
    "constant-item.jsonl": "--item verb.id",
    "flag-as-item.csv": "--item name",
    "four-columns.tsv": "--time 4 --item 2",
    "list-of-tags.jsonl": "--customer subject.reference",
    "spaced-steps.csv": "--step-separator ' '",
}


def keywords(options):
    words = iter(shlex.split(options))
    return {word[2:].replace("-", "_"): word == "--no-header" or next(words) for word in words}


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_cases_in_a_mine_and_as_the_store_remembers_them(case, tmp_path):
    path, options, count = CASES / case["file"], keywords(case["options"]), int(case["min_count"])
    if words := case.get("may_refuse_naming"):
        with pytest.raises(InputError) as refusal:
            parspade.mine(path, count, n_jobs=1, **options)
        assert words in str(refusal.value)
        assert not any(
            advice in str(refusal.value) for advice in ("--sequence", "--input-format", "--encoding")
        )
        if case["file"] not in ANSWERS:
            return
        options |= keywords(ANSWERS[case["file"]])
    lattice = parspade.mine(path, count, store=tmp_path / "store", n_jobs=1, **options)
    found = supports(lattice)
    assert (len(found), sum(found.values())) == (int(case["patterns"]), int(case["support_sum"]))
    assert sorted(lattice.snapshot.tree.labels.to_pylist()) == LABELS.get(
        case["file"], ["fern", "moss", "reed"]
    )
    again = parspade.open(tmp_path / "store")
    matrix, _, _ = again.features(again.query(), data=path)
    assert matrix.sum(axis=0).tolist() == list(found.values())
    assert len(again.update(path, n_jobs=1).skipped_batches) == len(list(path.glob("*")) or [path])
    assert supports(again) == found
