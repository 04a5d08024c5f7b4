"""The baskets of cSPADE and arulesSequences: one event a line, as `sid eid size items`."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parspade.errors import InputError
from parspade.model.arrays import to_arrow, to_numpy
from parspade.reading.columns import cells
from parspade.reading.columns.roles import Columns, Heading
from parspade.reading.faults import BadValueError, refuse
from parspade.reading.parsers.excerpts import Excerpt, Piece, Table, text_pieces
from parspade.reading.parsers.lines import chosen_lines
from parspade.reading.parsers.text_file import TextFile

_NO_EVENT = r"(?i)[#%].*|[\s,;|]*|\W*(?:sid|sequenceid)\W+(?:eid|eventid)\W+size\W+items?\b.*"
_MAY_BE_EVENT = re.compile(r'.{1,200}?[\s,;|]"?-?\d+"?[\s,;|]+"?\d+"?[\s,;|]')
_SEPARATORS = " \t,;|"  # a space stands for any white space

Separators = tuple[str, ...]  # that of the fields and, if it is another, that of the items


def basket_separators(text: TextFile, given: str | None, all_lines: bool) -> Separators | None:
    """Those under which the first lines are baskets. Unless `all_lines` must be, some may be at fault."""
    lines = [line.decode(errors="replace").strip() for line in text.first_lines(20)]
    lines = [line for line in lines if not re.fullmatch(_NO_EVENT, line)]
    if not any(map(_MAY_BE_EVENT.match, lines)):
        return None
    fields = [given] if given else list(_SEPARATORS)
    content = "".join(lines)
    pairs = ((field, item) for field in fields for item in _SEPARATORS if item != field)
    choices = [*zip(fields), *sorted(pairs, key=lambda pair: " " in pair)]  # a label may have spaces
    choices = [each for each in choices if all(mark in content for mark in each[1:])]
    fits = {each: [_is_basket(line, each) for line in lines] for each in choices}
    best = max(fits, key=lambda each: sum(fits[each]))
    fitting = fits[best]
    if all_lines or not fitting:
        return best if fitting and all(fitting) else None
    # A table with a header may have a column of ones by chance.
    return best if fitting[0] or (best == (" ",) and 2 * sum(fitting) > len(fitting)) else None


def _is_basket(line: str, separators: Separators) -> bool:
    words = [word.strip(' "') for word in re.findall(_word(separators), line.strip(_SEPARATORS))]
    return len(words) > 3 and words[1].lstrip("-").isdigit() and words[2] == str(len(words) - 3)


def _word(separators: Separators) -> str:
    """A word, as a group, with the separators around it."""
    marks = "".join(r"\s" if each == " " else re.escape(each) for each in separators)
    return rf'[{marks}]*( *"[^"]*" *|[^{marks}]+)[{marks}]*'


def read_cspade(text: TextFile, delimiter: str | None) -> tuple[Table, Columns]:
    separators = basket_separators(text, delimiter, False) or (delimiter or " ",)

    def pieces(_: list[int], share: float) -> Iterator[Piece]:
        return text_pieces(text.spans(share), partial(_parse, text, separators))

    columns = Columns(("customer", "time", "item"), (0,), (1,), (2,))
    return Table(Heading(columns.header), pieces, text.splittable), columns


def _parse(text: TextFile, separators: Separators, offset: int, data: bytes, size: int) -> Iterator[Excerpt]:
    events, locate = chosen_lines(text, offset, data[:size], lambda lines: ~cells.matches(lines, _NO_EVENT))
    words = _words(events, separators)
    try:
        problem = "is not a line of cSPADE input: a customer, a time, a count, and that many items."
        counts = cells.lengths(words) - 3
        refuse(counts < 0, events, problem)
        starts = to_numpy(words.offsets)[:-1]
        customers, times, stated = (words.values.take(to_arrow(starts + at)) for at in range(3))
        refuse(~cells.flags(pc.equal(stated, to_arrow(counts).cast(stated.type))), events, problem)
    except BadValueError as error:
        raise InputError(f"{text.name}, {locate(error.row)}: {error}") from None
    if len(events):
        places = np.ones(len(words.values), np.bool_)
        places[starts] = places[starts + 1] = places[starts + 2] = False
        yield Excerpt(
            [customers, times, cells.lists_of(counts, words.values.filter(to_arrow(places)))], locate
        )


def _words(events: pa.Array, separators: Separators) -> pa.Array:
    if len(separators) > 1 or cells.holds(events, '"').any():
        # Line ends can't be in a line, so they can mark its words.
        marked = pc.replace_substring_regex(events, _word(separators), "\\1\n")
        words = pc.split_pattern(pc.ascii_rtrim(marked, "\n"), "\n")
        values = pc.replace_substring_regex(pc.ascii_trim_whitespace(words.values), '^"(.*)"$', r"\1")
    elif separators == (" ",):
        return pc.ascii_split_whitespace(events)
    else:
        words = pc.split_pattern(pc.utf8_rtrim(events, separators[0] + " "), separators[0])
        values = pc.ascii_trim_whitespace(words.values)
    return cells.lists_of(cells.lengths(words), values)
