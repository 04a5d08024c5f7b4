"""Reading another log the way that a store's own was read."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from parspade.errors import NoEvents, UndeclaredRepeat
from parspade.mining.mine import MineRequest, mine_into
from parspade.mining.remining import store_among
from parspade.model.arrays import texts_of
from parspade.model.reading import MISSING, MISSING_AMONG_NUMBERS
from parspade.model.settings import NEVER_REACHED, Threshold
from parspade.model.tree import seed_tree
from parspade.queries.customers.matcher import time_limits
from parspade.reading.input_options import InputOptions
from parspade.runtime.allowance import Allowance
from parspade.store.idlists import Idlists
from parspade.store.lattice_file import Catalog
from parspade.store.manifest import Manifest
from parspade.store.snapshot import Snapshot
from parspade.store.writer import StoreWriter

log = logging.getLogger(__name__)


def read_like(manifest: Manifest, source: Any, allowance: Allowance) -> Snapshot:
    """Its idlists, with the store's limits on time and no patterns. They are kept nowhere."""
    remembered = manifest.input_options
    # Nothing joins the store here, so text in this log has no bearing on what NA was in that one.
    skips = {
        name: MISSING
        for name in ("na_customers", "na_items")
        if getattr(remembered, name) == MISSING_AMONG_NUMBERS
    }
    given = InputOptions(time_format=remembered.time_format or manifest.clock.date_order)
    options = (
        InputOptions() if store_among(source, InputOptions()) else given.changed(**skips).over(remembered)
    )
    request = MineRequest(options, time_limits(manifest.constraints), Threshold(NEVER_REACHED), None)
    with allowance.running() as (run, folder), StoreWriter.for_mining(folder, False) as writer:
        try:
            return mine_into(writer, source, request, run, keep=False)
        except NoEvents as error:  # a quiet day has no matches
            log.warning("%s", error)
            ids = np.empty(0, np.int32)
            nobody = replace(manifest, constraints=request.constraints, customers=0, patterns=0, blocks=[])
            idlists = Idlists([], ids, manifest.clock.decimals)
            return Snapshot(
                seed_tree(texts_of([]), ids, 1), Catalog.of(ids, None), nobody, opened_idlists=idlists
            )
        except UndeclaredRepeat as error:
            advice = "Those options belong to mine: mine these inputs into a store, and give that store here."
            raise UndeclaredRepeat(f"{error}\n{advice}") from error
