import random
import re

import pytest

from parspade.errors import UsageError
from parspade.model.notation import CONTROL, format_pattern, parse_pattern


def test_printed_patterns_parse_back():
    rng = random.Random(0)
    pieces = [*"ab ,\"'\\->=→é\n\x1b\u202e", "->", "u0041", "\\n"]
    for _ in range(3000):
        pattern = [
            ["".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(rng.randint(1, 2))]
            for _ in range(rng.randint(1, 3))
        ]
        text = format_pattern(pattern)
        assert parse_pattern(text) == pattern
        assert not re.search(CONTROL, text)
        assert text[0] not in "=+-@"


def test_a_label_cannot_pass_for_a_rule():
    assert format_pattern([["a => b"], ["a > b"]]) == '"a => b" -> a > b'


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("A, B -> C", [["A", "B"], ["C"]]),
        (" A,B->C ", [["A", "B"], ["C"]]),
        ("ER Triage → x-ray", [["ER Triage"], ["x-ray"]]),
        ('"a, b" -> "7"" disc", 12" disc', [["a, b"], ['7" disc', '12" disc']]),
        ('"C:\\data"', [["C:\\data"]]),
    ],
)
def test_typed_patterns(text, pattern):
    assert parse_pattern(text) == pattern


@pytest.mark.parametrize("text", ["", " ", "A ->", "-> A", "A,,B", '"A', '"A" B', '""'])
def test_unreadable_patterns(text):
    with pytest.raises(UsageError, match="Can't read"):
        parse_pattern(text)
