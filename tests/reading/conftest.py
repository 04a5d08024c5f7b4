import json

import pytest

from parspade.model.reading import Reading
from parspade.model.reports import Report
from parspade.reading.event_log import read_events
from parspade.reading.input_options import InputOptions
from parspade.reading.parsers import sequences, text_file
from parspade.reading.recognising import Recogniser
from parspade.runtime.run import Run, RunOptions
from parspade.runtime.workspace import Workspace


@pytest.fixture
def read(tmp_path):
    """Reads a source. Bytes, and text with a line end, are first written to a file."""

    def read(source, name="log.txt", *, after=None, threads=2, memory=1 << 30, **options):
        if isinstance(source, bytes) or (isinstance(source, str) and set(source) & set("\r\n")):
            (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = tmp_path / name
        given, store = InputOptions(**options), {}
        if after is not None:
            saved = json.loads(json.dumps(after.remembered.as_dict()))
            given = given.over(Reading(**saved, where=after.remembered.where))
            known = Recogniser(given, [])
            store = {"clock": after.clock, "last_number": after.last_number, "recogniser": known}
        with Run(RunOptions(threads), Report()) as run:
            return read_events(source, given, run, Workspace(tmp_path, memory, threads), **store)

    return read


@pytest.fixture
def tiny_blocks(monkeypatch, tuning):
    tuning.piece_bytes = 300
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 256)
    monkeypatch.setattr(text_file, "HEAD_BYTES", 256)
    monkeypatch.setattr(sequences, "_SCAN_BYTES", 40)
    monkeypatch.setattr(sequences, "_LISTED_EVENTS", 7)
