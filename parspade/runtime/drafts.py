"""Writing a user's file so that it appears whole or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from parspade.errors import ParspadeError, UsageError
from parspade.runtime.scratch import temporary_folder


def check_destination(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, a file that can't be written or must not be."""
    target = path.resolve()
    in_store = any(
        part.name in ("lattice.arrow", "idlists") and (part.parent / "lattice.arrow").exists()
        for part in (target, *target.parents)
    )
    if in_store or any(source.resolve() == target for source in inputs if source):
        raise UsageError(f"Writing {path} would overwrite a file of a store, or one that this command reads.")
    if not target.parent.is_dir():
        raise UsageError(f"Can't write {path}: there is no folder {path.parent}.")
    if target.is_dir():
        raise UsageError(f"Can't write {path}: it is a folder.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A place to write, which replaces `path` if the block succeeds. A pipe or device is its own draft."""
    check_destination(path)
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    try:
        if target.exists():
            target.open("ab").close()  # a rename would ignore that the file is read-only
        with temporary_folder(target.parent) as folder:
            draft = folder / path.name
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise ParspadeError(f"Can't write {path}: {error.strerror or error}.") from error
