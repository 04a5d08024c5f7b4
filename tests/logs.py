"""Small logs in the current folder, and what the store there holds."""

import gzip
from pathlib import Path

import pytest
from checks import content

import parspade
from parspade.errors import InputError
from parspade.store.provenance import ledger_invariants


def log(name, *rows, header="customer,time,item"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{row}\n" for row in (header, *rows)))
    return name


def text(name, *lines):
    return log(name, *lines[1:], header=lines[0])


def append(name, more):
    with open(name, "a") as file:
        file.write(more)
    return name


def mine(source, **options):
    return parspade.mine(source, 1, store="store", n_jobs=1, **options)


def rows(lattice):
    """All that the store holds, as sorted lines."""
    snapshot = lattice.snapshot
    assert [rule for holds, rule in ledger_invariants(snapshot) if not holds] == []
    return sorted(
        f"{histories.customers[customer]},{time},{snapshot.tree.labels[item]}"
        for histories in snapshot.idlists("A test").histories()
        for customer, time, item in zip(histories.owners(), histories.time, histories.item, strict=True)
    )


def everything():
    return b"".join(content(Path("store")).values())


def listed(lattice):
    return [(batch["number"], batch["name"], batch["rows"]) for batch in lattice.snapshot.batches()]


def packed(name, new_name=None):
    """Compress a file in its place."""
    data = Path(name).read_bytes()
    Path(name).unlink()
    Path(new_name := new_name or f"{name}.gz").write_bytes(gzip.compress(data))
    return new_name


def refused(words, *source, **options):
    """An update that must be refused with these words, and change nothing."""
    before = content(Path("store"))
    with pytest.raises(InputError, match=words) as caught:
        parspade.open("store").update(*source, **options)
    assert str(caught.value).endswith("Nothing was changed.") and content(Path("store")) == before


def patterns(lattice):
    return dict(
        zip(*lattice.query(as_text=True).select(["pattern", "support"]).to_pydict().values(), strict=True)
    )
