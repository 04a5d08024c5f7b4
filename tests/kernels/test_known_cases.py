import oracle
from closed_oracle import closed_patterns, one_shorter

from parspade.known_cases import CASES, ROWS


def test_the_known_answers_are_the_oracles():
    database = {}
    for customer, time, item in ROWS:
        database.setdefault(customer, {}).setdefault(time, set()).add(item)
    frequent = oracle.mine(database, 9)
    found = {
        "walk": frequent,
        "timed": oracle.mine(database, 9, max_gap=4),
        "stream": oracle.mine(database, 9, max_window=5, occurrences=True),
        "closure": closed_patterns(frequent),
    }
    for unit, patterns in found.items():
        assert CASES[unit][1] == (len(patterns), sum(patterns.values()))
    assert CASES["answer"][1] == oracle.support(database, [["i0"], ["i1", "i2"]])
    assert CASES["cover"][1] == len(
        frequent.keys() - {less for each in frequent for less in one_shorter(each)}
    )
