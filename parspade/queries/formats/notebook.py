"""How an answer shows in a notebook and at Python's prompt: its first rows, as in the format `table`."""

import html
import io

from parspade.queries.formats import write
from parspade.queries.formats.aligned import cells_of
from parspade.queries.formats.rendering import Spelling, concatenate
from parspade.queries.results import Result

_PREVIEW = 20
# Jupyter would read what lies between two dollar signs as a formula.
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


def result_text(result: Result) -> str:
    write(result, file := io.BytesIO(), "table", _PREVIEW)
    return file.getvalue().decode() + _caption(result)


def result_html(result: Result, title: str = "") -> str:
    rows: list[str] = []
    for page in result.batches(limit=_PREVIEW) if len(result) else ():
        columns = []
        for heading, texts, on_right in cells_of(page, result.timestamps):
            texts = concatenate(texts) if isinstance(texts, Spelling) else texts
            cells = [_cell("td", text, on_right) for text in texts.to_pylist()]
            columns.append(cells if rows else [_cell("th", heading, on_right), *cells])
        rows += [f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True)]
    above, below = (f"<p>{_text(text)}</p>" * bool(text) for text in (title, _caption(result)))
    return f"<div {_NO_FORMULAS}>{above}<table>{''.join(rows)}</table>{below}</div>"


def _caption(result: Result) -> str:
    count = len(result)
    size = f"The first {_PREVIEW} of {count:,} {result.noun}." if count > _PREVIEW else ""
    verdict = getattr(result, "verdict", "" if count else f"No {result.noun}.")
    return f"{size} {verdict}".strip()


def _cell(tag: str, text: str, on_right: bool) -> str:
    return f'<{tag} style="text-align: {"right" if on_right else "left"}">{_text(text)}</{tag}>'


def _text(text: str) -> str:
    # Nor can a formula reach across elements.
    return html.escape(text).replace("$", "<span>$</span>")
