"""Turning an x86-64 ELF object into an image that runs at any address.

LLVM's own loader would add 50 ms and 45 MB to every process, so it serves only on other platforms, and for an
object with anything that isn't known here: `link` then raises NotImplementedError.
"""

import ctypes
import re
import struct
from typing import Any, NamedTuple

_HEADER = re.compile(rb"\x7fELF\x02\x01.{10}\x01\0\x3e\0", re.DOTALL)  # relocatable, for x86-64
_WRITABLE, _ALLOCATED = 1, 2  # a section's flags
_CONTENT, _SYMBOLS, _TEXTS, _RELOCATIONS, _UNWINDING = 1, 2, 3, 4, 0x70000001  # its types
_FILE = 4  # the type of a symbol that only names the source
_ABSOLUTE, _RELATIVE = 1, (2, 4)  # R_X86_64_64; R_X86_64_PC32 and R_X86_64_PLT32
_JUMP = b"\xff\x25\0\0\0\0"  # to the address that follows it


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


def link(code: bytes) -> tuple[bytes, dict[str, Any]]:
    """The image, its functions' places, and the addresses that it needs: (place, symbol or None, addend)."""
    _expect(_HEADER.match(code), "this kind of file")
    table, count, titles = struct.unpack_from("<Q12xHH", code, 40)
    sections = [
        _Section(*struct.unpack_from("<IIQ8xQQIIQ", code, table + 64 * number)) for number in range(count)
    ]

    def content(section: _Section) -> bytes:
        return code[section.offset :][: section.size]

    image, starts = bytearray(), {}
    for number, section in enumerate(sections):
        _expect(section.kind in (0, _CONTENT, _SYMBOLS, _TEXTS, _RELOCATIONS, _UNWINDING), "a section's type")
        if section.flags & _ALLOCATED:
            is_constant = content(sections[titles]).startswith(b".data.rel.ro", section.name)
            _expect(is_constant or not section.flags & _WRITABLE, "a variable")
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += content(section)

    (symbols,) = (section for section in sections if section.kind == _SYMBOLS)
    names, places = content(sections[symbols.link]), []
    exported: dict[str, int] = {}
    addresses: list[tuple[int, str | None, int]] = []
    for at, info, home, value in struct.iter_unpack("<IBxHQ8x", content(symbols)):
        name = names[at : names.index(0, at)].decode()
        _expect(not home or home in starts or info & 15 == _FILE, f"the place of {name}")
        places.append(starts.get(home, 0) + value if home else len(image))
        if name and not home:  # of the C library
            _expect(hasattr(ctypes.CDLL(None), name), f"the function {name}")
            addresses.append((len(image) + len(_JUMP), name, 0))
            image += _JUMP + bytes(10)
        elif info >> 4:
            exported[name] = places[-1]

    for section in sections:
        if section.kind == _RELOCATIONS and section.info in starts:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", content(section)):
                place, target = starts[section.info] + offset, places[symbol] + addend
                _expect(kind in (_ABSOLUTE, *_RELATIVE), f"relocation of type {kind}")
                if kind in _RELATIVE:
                    struct.pack_into("<i", image, place, target - place)
                else:
                    addresses.append((place, None, target))
    return bytes(image), {"functions": exported, "addresses": addresses}


def _expect(known: object, what: str) -> None:
    if not known:
        raise NotImplementedError(what)
