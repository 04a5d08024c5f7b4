"""Checking that the ledger agrees with the blocks."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from parspade.model.batch_record import UNKNOWN_BATCH
from parspade.store.idlists import Copies
from parspade.store.snapshot import Snapshot


def ledger_invariants(snapshot: Snapshot) -> Iterator[tuple[object, str]]:
    """Whether each holds, and its words."""
    idlists, ledger = snapshot.idlists("Verifying"), snapshot.ledger("Verifying")
    rows, names = Counter[int](), Counter[int]()
    for number, block in enumerate(idlists.blocks):
        places = idlists.current_places(number)
        copies = [Copies(number, np.arange(len(places)), places)]
        histories = idlists.read(block.customers(places), copies)
        supplies = idlists.supplies(histories, copies)
        yield supplies.supplied().all(), "every row has a supplier"
        until = ledger.erasures.of(histories.customers, block["id_hashes"][places], idlists.decimals).until
        yield (histories.time[histories.start[:-1]] > until).all(), "erased rows stay out"
        rows.update(supplies.rows_by_batch())
        names.update(dict(supplies.namings(idlists.item_ids, histories.item).T.tolist()))
    del rows[UNKNOWN_BATCH]
    yield (
        rows == Counter({each.number: each.rows for each in ledger.batches}),
        "the ledger counts each batch's rows",
    )
    yield not any(each.rows for each in ledger.batches if each.retracted), "a retracted batch has no rows"
    counted = zip(ledger.names.keys.tolist(), ledger.names.counts.tolist(), strict=True)
    yield (
        names == {key: count for key, count in counted if key & 0xFFFFFFFF},
        "the ledger counts each item name",
    )
