"""A text file as blocks of UTF-8 that end where rows do."""

import codecs
import logging
import math
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from parspade.errors import InputError, LimitError
from parspade.model.arrays import text_array
from parspade.reading.files import File
from parspade.reading.input_options import InputOptions
from parspade.runtime.workspace import Workspace

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 21
HEAD_BYTES = 1 << 16  # at least, for telling the format and finding the header
LONGEST_ROW = 1 << 28
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
LEGACY_ENCODINGS = ("cp1252", "cp1250", "cp1251", "gb18030", "cp932")  # more would be confused
_ODDS = {"cp1252": 2}  # a few accents or a pound sign suit Windows-1250 just as well
_DECLARED = re.compile(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([-\w]+)""")
_UNUSUAL_LABEL = re.compile(r"""[^,;|\t\r\n"]{0,30}[^\x00-\x7f][^,;|\t\r\n"]{0,30}""")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_END_OF_FILE = b"\x1a"  # DOS tools append it


def last_line_end(block: bytes) -> int:
    end = block.rfind(b"\n") + 1
    return block.rfind(b"\r", end) + 1 or end


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


# Gives blocks of whole rows: a block's offset, bytes that begin with it, and its size.
Span = Callable[[], Iterable[tuple[int, bytes, int]]]


class NotSplittable(Exception):
    """The file of this name must be read from its start: a row crosses a cut, or it needs decoding."""


class TextFile:
    """Offsets count bytes of the UTF-8 text. Lines are counted only for a message, by reading again."""

    def __init__(
        self,
        file: File,
        options: InputOptions,
        said: set[str] | None = None,
        check: Callable[[str, bytes], None] | None = None,
    ) -> None:
        """`said` has the topics of the notices that other files have given. `check` sees the first bytes."""
        self._said = set() if said is None else said
        self.name, self._file, self._options = file.name, file, options
        self._decoded, self._skipped = False, 0  # the bytes of a byte-order mark
        self.workspace: Workspace | None = None
        self.row_factor = 12  # for each byte of a long row, the memory to ask it for
        self._reading = self._read(check)
        self.head = b""
        for piece in self._reading:
            self.head += piece
            if len(self.head) >= HEAD_BYTES:
                break
        self.splittable = not (file.in_order or file.compression or self._decoded) and b"\n" in self.head

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_reading": None, "head": b""}

    def notice(self, topic: str, text: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            log.warning("%s", text)

    def again(self) -> Iterator[bytes]:
        """All of it from the start, cut anywhere."""
        return self._read()

    def blocks_again(self) -> Iterator[tuple[int, bytes, int]]:
        """Like `blocks`, for a further pass over lines."""
        return self._rows_of(self._read(), 0, last_line_end, True)

    def spans(
        self, share: float, start: int = 0, row_end: Callable[[bytes], int] = last_line_end
    ) -> Iterator[Span]:
        """Once only, from `start`: parts that each hold about `share` of the file."""
        if self.splittable and share < 1:
            self.head, size = b"", self._file.size - self._skipped
            self._reading.close()
            cuts = [*range(start, size, math.ceil(share * size)), size]
            yield from (
                partial(self._range, first, stop, first == start, row_end) for first, stop in pairwise(cuts)
            )
        elif share < 1:
            blocks = self.blocks(start, row_end)
            while some := list(islice(blocks, math.ceil(share * self._file.text_size / BLOCK_BYTES))):
                yield partial(iter, some)
        else:
            yield partial(self.blocks, start, row_end)

    def _range(
        self, first: int, stop: int, leads: bool, row_end: Callable[[bytes], int]
    ) -> Iterator[tuple[int, bytes, int]]:
        """The lines that begin in `first:stop`.

        A cut may fall inside quotes. The range before it then ends in the middle of a row, and says so first.
        """
        with self._file.reporting_damage(), self._file.open() as stream:

            def line_start(offset: int) -> int:
                stream.seek(self._skipped + offset - 1)
                if len(rest := stream.readline(BLOCK_BYTES)) == BLOCK_BYTES:
                    raise NotSplittable(self.name)  # or every range would go through one long line
                return min(offset - 1 + len(rest), self._file.size - self._skipped)

            first, stop = first if leads else line_start(first), line_start(stop)
            stream.seek(self._skipped + first)
            ends_file = self._skipped + stop == self._file.size
            pieces = self._file.exactly(stream, stop - first, BLOCK_BYTES)
            for block in self._rows_of(pieces, first, row_end, ends_file):
                if not (block[1].isascii() or _is_utf8(memoryview(block[1])[: block[2]])):
                    raise NotSplittable(self.name)
                yield block

    def first_lines(self, count: int) -> list[bytes]:
        """Up to `count` lines that aren't blank and the blank ones among them, with their ends."""
        lines = []
        for found in _LINE.finditer(self.head):
            lines.append(found[0])
            count -= not found[0].isspace()
            if not count:
                break
        return lines

    def blocks(
        self, start: int = 0, row_end: Callable[[bytes], int] = last_line_end
    ) -> Iterator[tuple[int, bytes, int]]:
        """Once only, from `start`: a block's offset, bytes that begin with it, and its size."""
        head, self.head = self.head[start:], b""
        return self._rows_of(chain([head], self._reading), start, row_end, True)

    def _rows_of(
        self, pieces: Iterable[bytes], start: int, row_end: Callable[[bytes], int], ends_file: bool
    ) -> Iterator[tuple[int, bytes, int]]:
        rest, waiting, waited = b"", [], 0
        for piece in chain(pieces, [None]):
            waiting.append(piece or b"")
            waited += len(piece or b"")
            # A long row is searched for its end again only once it has doubled, which keeps the time linear.
            if not waited or (piece is not None and waited < min(len(rest), LONGEST_ROW - len(rest))):
                continue
            if len(rest) > BLOCK_BYTES:
                self._require_row(start, len(rest) + waited)
            data, waiting, waited = b"".join([rest, *waiting]) if rest else waiting[-1], [], 0
            size = self._row_end(row_end, data, start)
            if size:
                yield start, data, size
            start, rest = start + size, data[size:]
            if len(rest) > LONGEST_ROW:
                raise self.error(
                    start,
                    f"This row is over the limit of {LONGEST_ROW >> 20} MB, or has an unclosed quote.",
                )
        if rest and not ends_file:
            raise NotSplittable(self.name)
        if rest.strip(_END_OF_FILE):
            data = rest.rstrip(_END_OF_FILE) + b"\n"
            if self._row_end(row_end, data, start) < len(data):
                raise self.error(start, "A quote opens in this row and is never closed.")
            yield start, data, len(data)

    def _require_row(self, start: int, size: int) -> None:
        if self.workspace:
            try:
                self.workspace.require(self.row_factor * size, f"the {size >> 20} MB read so far")
            except LimitError as error:
                problem = f"This row is very long, or has an unclosed quote. {error}"
                raise LimitError(str(self.error(start, problem))) from None

    def _row_end(self, row_end: Callable[[bytes], int], data: bytes, start: int) -> int:
        try:
            return row_end(data)
        except BadBytesError as error:
            raise self.error(start + error.offset, str(error)) from None

    def decode(self, data: bytes, offset: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self.error(offset + error.start, _undecodable(error)) from None

    def reread(self, offset: int, size: int = 0) -> tuple[int, bytes]:
        """The number of the line at `offset`, and `size` bytes from there."""
        line, data, previous = 1, bytearray(), b""
        pieces = self._read()
        while offset > 0 or len(data) < size:
            piece = next(pieces, None)
            if piece is None:
                break
            before = piece[:offset]
            line += count_lines(previous + before) - count_lines(previous)
            previous, offset = before[-1:] or previous, offset - len(before)
            data += piece[len(before) :]
        # A block may begin between the two bytes of a line end.
        return line - (previous == b"\r" and data.startswith(b"\n")), bytes(data[:size])

    def error(self, offset: int, problem: str) -> InputError:
        return InputError(f"{self.name}, line {self.reread(offset)[0]}: {problem}")

    def _read(self, check: Callable[[str, bytes], None] | None = None) -> Generator[bytes, None, None]:
        encoding, decoder, offset = self._options.encoding, None, 0
        for piece in (pieces := self._file.blocks(BLOCK_BYTES)):
            if check and not offset:
                check(self.name, piece)
            if encoding is None and not offset and (declared := _DECLARED.match(piece)):
                encoding = declared[1].decode()
            # ASCII says nothing about the encoding, however long it goes on.
            if encoding is None and (not piece.isascii() or b"\0" in piece[:64]):
                if not piece[-1:].isascii():
                    piece += next(pieces, b"")  # its only telling character may be cut in two
                encoding = self._detect(piece)
            try:
                if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
                    self._decoded, decoder = True, decoder or codecs.getincrementaldecoder(encoding)()
                    text = decoder.decode(piece, len(piece) < BLOCK_BYTES)
                    if not codecs.lookup(encoding).name.startswith("utf") and not text.isascii():
                        self._announce(encoding, piece, text)
                    piece = text.encode()
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(error.encoding, "replace").encode()
                line = self.reread(offset)[0] + count_lines(before)
                raise InputError(f"{self.name}, line {line}: {_undecodable(error)}") from None
            except (UnicodeError, LookupError) as error:
                raise InputError(f"{self.name} is not in {encoding}: {error}.") from None
            if not offset and piece.startswith(codecs.BOM_UTF8):
                self._skipped = len(codecs.BOM_UTF8)
                piece = piece[self._skipped :]
            offset += len(piece)
            yield piece

    def _detect(self, data: bytes) -> str:
        if b"\0" not in data[:64] and _is_utf8(memoryview(data)):
            return "utf-8"  # as chardet would say, but without its cost for each file
        import chardet

        stored = self._options.remembered.encoding
        legacy = LEGACY_ENCODINGS if not stored or codecs.lookup(stored).name in _UNICODE else (stored,)
        try:
            guesses = chardet.detect_all(
                data,
                True,
                max_bytes=len(data),
                include_encodings=[*_UNICODE, *legacy],
                no_match_encoding=None,
            )
        except ValueError:  # the store's encoding is one that only Python knows
            guesses = []
        scores = {each["encoding"]: each["confidence"] for each in guesses if each["encoding"]}
        if not scores:
            raise NotTextError(
                f"{self.name} doesn't look like text, or any other format that parspade reads. "
                "If it is text, give its --encoding."
            )
        return max(scores, key=lambda name: scores[name] * _ODDS.get(codecs.lookup(name).name, 1))

    def _announce(self, encoding: str, piece: bytes, text: str) -> None:
        """Show a label in an encoding that isn't Unicode. UTF-8 with a few stray bytes is refused."""
        if self._options.encoding is None:
            whole = piece.decode(errors="ignore")
            if len(whole) - len(whole.encode("ascii", "ignore")) >= len(piece) - len(whole.encode()):
                piece.decode()  # raises at the first stray byte
        if codecs.lookup(encoding).name not in self._said and (found := re.search(r"[^\x00-\x7f]", text)):
            label = _UNUSUAL_LABEL.search(text, max(0, found.start() - 30))
            self.notice(
                codecs.lookup(encoding).name,
                f"{self.name} is read as {encoding}, with labels such as {label and label[0].strip()!r}. "
                "If that is wrong, give its --encoding.",
            )


class NotTextError(InputError):
    pass


def read_text(path: Path) -> str:
    """A small file, whatever its encoding."""
    try:
        file = TextFile(File(str(path), path.expanduser()), InputOptions())
        return "".join(file.decode(data[:size], offset) for offset, data, size in file.blocks())
    except NotTextError:  # whose advice is for logs
        raise InputError(f"{path} isn't text. Save it as UTF-8.") from None


class BadBytesError(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


def _is_utf8(data: memoryview) -> bool:
    try:
        text_array(data, np.array([0, len(data)])).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _undecodable(error: UnicodeDecodeError) -> str:
    return (
        f"The byte 0x{error.object[error.start]:02x} is not text in the encoding that the file was read in. "
        "Give the right --encoding, or save the file as UTF-8."
    )
