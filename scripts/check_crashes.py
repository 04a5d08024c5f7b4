"""Kill changes to a store at random moments, and run them on a full disk. It must be the old one or the new.

Usage: python scripts/check_crashes.py [KILLS]

KILLS is for each kind of change.
The full disk is a small tmpfs, so that part needs root.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import parspade
from parspade.store.lock import LOCK_NAME

STORES = Path(__file__).parents[1] / "tests/stores"
Change = dict[str, Any]  # the keywords of an update or, with `overwrite`, of a mine, by default of the store


def apply(store: Path, change: Change) -> None:
    if "overwrite" in change:
        parspade.mine(**{"source": store} | change, store=store, n_jobs=1)
    else:
        parspade.open(store).update(**change, n_jobs=1)


def update_in_child(store: Path, change: Change, kill_after: float | None = None) -> bool:
    """A fork has its kernels loaded, so a kill meets the update, not the imports. True if it ended well."""
    if (child := os.fork()) == 0:
        try:
            apply(store, change)
        except (OSError, parspade.ParspadeError) as error:
            print(f"  {error}")
            os._exit(1)
        os._exit(0)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    return os.waitpid(child, 0)[1] == 0


def state_of(store: Path) -> object:
    lattice = parspade.open(store)
    lattice.verify(recount=True, n_jobs=1)
    batches = [(batch["number"], batch["name"], batch["rows"]) for batch in lattice.snapshot.batches()]
    erasures = len(lattice.snapshot.ledger("This check").erasure_table)
    return lattice.query(), batches, erasures, lattice.info()["format_version"]


def check_retry(store: Path, change: Change, new: object) -> None:
    assert update_in_child(store, change) and state_of(store) == new
    files = parspade.open(store).snapshot.manifest.files
    assert {path.name for path in store.rglob("*")} == {"lattice.arrow", "idlists", LOCK_NAME, *files}


def check(name: str, old: Path, change: Change, work: Path, kills: int, disk: Path | None) -> None:
    store = work / "store"
    apply(shutil.copytree(old, store), change)
    states = [state_of(old), state_of(store)]
    assert states[0] != states[1]
    shutil.rmtree(store)
    shutil.copytree(old, store)
    start = time.perf_counter()
    update_in_child(store, change)
    seconds, found = time.perf_counter() - start, []
    for _ in range(kills):
        shutil.rmtree(store)
        update_in_child(shutil.copytree(old, store), change, random.uniform(0, 1.1 * seconds))
        found.append(states.index(state_of(store)))
        check_retry(store, change, states[1])
    shutil.rmtree(store)
    print(
        f"{name}: {kills} kills left the old store {found.count(0)} times and the new one {found.count(1)}."
    )
    if disk is None:
        return
    failures = 0
    for free in (0, 5_000, 20_000, 100_000, 800_000, 3_000_000, 6_000_000, 6_600_000, 9_000_000):
        store = shutil.copytree(old, disk / "store")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - free))
        ended_well = update_in_child(store, change)
        (disk / "filler").unlink()
        assert state_of(store) == states[ended_well]
        failures += not ended_well
        check_retry(store, change, states[1])
        shutil.rmtree(store)
    print(f"{name}: a full disk stopped {failures} runs, and each left the old store.")


def main(work: Path, kills: int, disk: Path | None) -> None:
    original, increment, mined, updated = (work / name for name in ("old.csv", "new.csv", "mined", "updated"))
    parspade.generate(original, 20_000, increment=increment, increment_customers="5%")
    parspade.mine(original, "0.5%", store=mined, n_jobs=1)
    check("adding", mined, {"source": increment, "forget": "7"}, work, kills, disk)
    lines = increment.read_text().splitlines(keepends=True)
    increment.write_text("".join(lines[: len(lines) // 2]))
    parspade.open(shutil.copytree(mined, updated)).update(increment, n_jobs=1)
    check("retracting", updated, {"retract": increment}, work, kills, disk)
    increment.write_text("".join(lines))
    check("growing", updated, {"source": increment}, work, kills, disk)
    increment.write_text("".join(lines[::2]))
    check("replacing", updated, {"source": increment, "replace": True}, work, kills, disk)
    check("appending", updated, {"source": increment, "append": True}, work, kills, disk)
    erased, inbox = work / "erased", work / "inbox"
    inbox.mkdir()
    for part in range(3):
        (inbox / f"{part}.csv").write_text("".join([lines[0], *lines[1 + part :: 4]]))
    parspade.open(shutil.copytree(mined, erased)).update(inbox, forget="7", n_jobs=1)
    (inbox / "0.csv").unlink()
    (inbox / "1.csv").rename(inbox / "moved.csv")
    (inbox / "2.csv").write_text("".join(lines[::4]))
    check("syncing", erased, {"source": inbox, "sync": True}, work, kills, disk)
    (inbox / "broken.csv").write_text(lines[0] + "1,noon,a\n")
    going = {"source": inbox, "replace": True, "keep_going": True, "forget": "8", "expire_before": 1}
    check("going on", erased, going, work, kills, disk)
    again = {"min_support": "0.6%", "overwrite": True}
    check("overwriting", erased, again | {"source": original}, work, kills, disk)
    check("mining again", erased, again, work, kills, disk)
    check("reordering", erased, again | {"ends_with": lines[1].split(",")[2].strip()}, work, kills, disk)
    increment.write_text("customer,time,item\nc1,30,d\nlate,1,a\n")
    for name in ("v1", "v2"):
        check(f"migrating {name}", STORES / name, {"source": increment, "forget": "c2"}, work, kills, disk)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        disk = None if os.geteuid() else Path(folder, "disk")
        if disk:
            disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        else:
            print("Not root, so the full disk is not checked.")
        main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 100, disk)
