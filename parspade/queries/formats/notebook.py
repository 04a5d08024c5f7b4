"""How a lattice shows in a notebook."""

import html

from parspade.queries.results import Result

_PREVIEW = 10
_NUMBERS = {"support": ",", "frequency": ".2%"}


def lattice_html(summary: str, result: Result) -> str:
    first, patterns = result.table(limit=_PREVIEW, as_text=True), len(result)
    texts = [name for name in ("pattern", "names") if name in first.column_names]
    numbers = [name for name in _NUMBERS if name in first.column_names]
    rows = "".join(
        "<tr>"
        + "".join(f"<td>{row[name]:{_NUMBERS[name]}}</td>" for name in numbers)
        + "".join(
            f'<td style="text-align: left"><code>{html.escape(row[name])}</code></td>' for name in texts
        )
        + "</tr>"
        for row in first.to_pylist()
    )
    headings = "".join(f"<th>{name}</th>" for name in (*numbers, *texts))
    more = f"<p>and {patterns - len(first):,} more</p>" if patterns > len(first) else ""
    return f"<p><b>Lattice</b>: {html.escape(summary)}</p><table><tr>{headings}</tr>{rows}</table>{more}"
