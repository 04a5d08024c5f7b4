"""How a lattice shows in a notebook."""

import html

import pyarrow as pa


def lattice_html(summary: str, first: pa.Table, patterns: int) -> str:
    """`first` has the leading patterns, as text."""
    texts = [name for name in ("pattern", "names") if name in first.column_names]
    rows = "".join(
        f"<tr><td>{row['support']:,}</td><td>{row['frequency']:.2%}</td>"
        + "".join(
            f'<td style="text-align: left"><code>{html.escape(row[name])}</code></td>' for name in texts
        )
        + "</tr>"
        for row in first.to_pylist()
    )
    headings = "".join(f"<th>{name}</th>" for name in ("support", "frequency", *texts))
    more = f"<p>and {patterns - len(first):,} more</p>" if patterns > len(first) else ""
    return f"<p><b>Lattice</b>: {html.escape(summary)}</p><table><tr>{headings}</tr>{rows}</table>{more}"
