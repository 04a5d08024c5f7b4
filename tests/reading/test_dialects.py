"""Rarer ways to write the text formats, and the limits on a line and a label."""

import bz2
import random
import re
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from test_reading import HEADER, rows

from parspade.errors import InputError
from parspade.kernels.read import last_row_end
from parspade.model.labels import clean_customer_ids
from parspade.reading.parsers import text_file

BASKETS = {("1", 1, "a"), ("1", 1, "b c"), ("1", 2, "d")}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("<{a, b c}{d}>\n", {}),
        ("<{a,b c},{d}>\r\n", {"input_format": "lines"}),
        ('sid,sequence\n1,"<{a, b c} {d}>"\n', {}),
        ('1 1 2 "a" "b c"\n1 2 1 "d"\n', {}),
        ("1;1;2;a|b c\n1;2;1;d\n", {}),
        ('"user"\t"time"\t"item"\n"7"\t1\t1\t"a"\n"3"\t1\t1\t"b c"\n"9"\t1\t2\t"d"\n', {}),
        ('"user" "time" "item" \n"1" 1 1 "a" \n"2" 1 1 "b c" \n"3" 1 2 "d" \n', {}),
        ("user,time,item\n1,1,1,a\n2,1,1,b c\n3,1,2,d\n", {}),
        ('user||time||item\n1||1||a\n1||1||"b c"\n1||2||d\n', {"delimiter": "||"}),
        ("user¦time¦item\n1¦1¦a\n1¦1¦b c\n1¦2¦d\n", {"delimiter": "¦"}),
    ],
)
def test_dialects(read, text, options):
    assert rows(read(text, **options)) == BASKETS


@pytest.mark.parametrize("line", ["<{a}{b", "a b", "<{a}b>"])
def test_a_broken_line_among_the_textbooks_is_refused(read, line):
    with pytest.raises(InputError, match="line 2"):
        read(f"<{{a}}{{b}}>\n{line}\n")


def test_a_textbooks_sets_without_commas_need_their_separator(read):
    with pytest.raises(InputError, match="--item-separator ' '"):
        read("< {a b} {c} >\n")
    assert rows(read("< {a b} {c} >\n", item_separator=" ")) == {("1", 1, "a"), ("1", 1, "b"), ("1", 2, "c")}
    assert rows(read("<{a}>\n")) == {("1", 1, "a")}
    assert rows(read("< {a b} {c} >\n", item_separator=",")) == {("1", 1, "a b"), ("1", 2, "c")}


def test_a_long_delimiter_inside_quotes_is_text(read, tiny_blocks):
    text = "user::time::item\n" + '1::1::"a::\nb"\n' * 50
    assert rows(read(text, delimiter="::")) == {("1", 1, "a::\nb")}
    with pytest.raises(InputError, match="line 102, column 'time'"):
        read(text + "1::soon::a\n", delimiter="::")


@pytest.mark.parametrize("cell", ["[a, b]", "[1, 2]", "['a']", "{a}"])
def test_a_separator_outranks_a_lists_syntax(read, cell):
    found = read(pa.table({"user": [1], "time": [1], "item": [cell]}), item_separator="~")
    assert rows(found) == {("1", 1, cell)}
    steps = read(pa.table({"p": [cell]}), sequence="p", step_separator="~", item_separator="|")
    assert rows(steps) == {("1", 1, cell)}


def test_a_character_across_the_edge_of_a_block(read, tiny_blocks):
    for label in ("é", "€", "🍪"):
        for length in range(226, 236):
            assert ("1", 1, "a" * length + label) in rows(read(HEADER + f"1,1,{'a' * length}{label}\n"))


@pytest.mark.parametrize("codec", ["gzip", "bz2", "zstd", "lz4"])
def test_a_packed_file_that_is_cut_short_is_refused(read, codec):
    packed = (bz2.compress if codec == "bz2" else partial(pa.compress, codec=codec, asbytes=True))(
        (HEADER + "".join(f"{at},1,a\n" for at in range(50_000))).encode()
    )
    assert read(packed).rows == 50_000
    for cut in (1, 100):
        with pytest.raises(InputError, match="not a whole"):
            read(packed[:-cut])


def test_a_long_line_is_searched_a_few_times_only(read, tiny_blocks, monkeypatch):
    searched, row_end = [], text_file.TextFile._row_end

    def counted(self, find, data, start):
        searched.append(len(data))
        return row_end(self, find, data, start)

    monkeypatch.setattr(text_file.TextFile, "_row_end", counted)
    text = "a -1 -2\n" + "a -1 " * 20_000 + "-2\n"
    assert read(text).rows == 20_001
    assert sum(searched) < 5 * len(text)


def test_a_line_past_the_limit_is_refused(read, tiny_blocks, monkeypatch):
    monkeypatch.setattr(text_file, "LONGEST_ROW", 2000)
    with pytest.raises(InputError, match=r"line 2: This row is over the limit"):
        read("a -1 -2\n" + "a -1 " * 1000 + "-2\n")


@pytest.mark.parametrize(
    ("source", "place"),
    [
        (lambda label: HEADER + f"1,1,a\n1,1,{label}\n", "line 3, column 'item'"),
        (lambda label: HEADER + f"1,1,a\n{label},1,a\n", "line 3, column 'customer'"),
        (lambda label: f"a -1 -2\n{label} -1 -2\n", "line 2"),
        (lambda label: [["a"], ["a", label]], "sequence 2"),
        (
            lambda label: pa.table(
                {"user": [1, 1], "time": [1, 1], "item": pa.array([label] * 2).dictionary_encode()}
            ),
            "row 1",
        ),
    ],
)
def test_a_label_past_the_limit_is_refused(read, source, place):
    assert read(source("x" * 65_536)).rows >= 2
    with pytest.raises(InputError, match=f"{place}.*65,536 bytes"):
        read(source("x" * 65_537))


def test_the_last_row_end_equals_a_regular_expressions():
    rng, row = random.Random(0), re.compile(rb'(?:(?:"(?:[^"]|"")*+"|(?!"))[^,\r\n]*+(?:,|([\r\n])))*')
    for _ in range(3000):
        data = b"".join(
            rng.choices([b'"', b",", b"\n", b"\r", b"a", b"\xa2#abcdefghij"], k=rng.randrange(14))
        )
        end, stray = last_row_end(np.frombuffer(data, np.uint8), ord(","))
        assert stray >= 0 or end == max(row.match(data).end(1), 0), data


@pytest.mark.parametrize("last", ["7", "7.0"])
def test_zero_fractions_of_ids_go_as_the_rule_says(read, last):
    rng = random.Random(0)
    ids = ["".join(rng.choices("-0017..", k=rng.randint(1, 5))) for _ in range(1999)] + [last]
    found = read(pa.table({"user": ids, "time": range(2000), "item": ["a"] * 2000}))
    assert rows(found) == {(each, time, "a") for time, each in enumerate(clean_customer_ids(ids))}
