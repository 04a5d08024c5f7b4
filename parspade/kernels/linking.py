"""Turning an x86-64 ELF object into an image that runs at any address.

LLVM's own loader would add 50 ms and 45 MB to every process, so it serves only on other platforms.
"""

import struct
from typing import Any, NamedTuple

_ALLOCATED, _NO_BITS, _SYMBOLS, _RELOCATIONS = 2, 8, 2, 4  # a section's flag, and three of its types
_ABSOLUTE, _RELATIVE = 1, (2, 4)  # R_X86_64_64; R_X86_64_PC32 and R_X86_64_PLT32
_JUMP = b"\xff\x25\0\0\0\0"  # to the address that follows it


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


def link(code: bytes) -> tuple[bytes, dict[str, Any]]:
    """The image, its functions' places, and the addresses that it needs: (place, symbol or None, addend)."""
    table, count = struct.unpack_from("<Q12xH", code, 40)
    sections = [
        _Section(*struct.unpack_from("<4xIQ8xQQIIQ", code, table + 64 * number)) for number in range(count)
    ]

    def content(section: _Section) -> bytes:
        return bytes(section.size) if section.kind == _NO_BITS else code[section.offset :][: section.size]

    image, starts = bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & _ALLOCATED:
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += content(section)

    (symbols,) = (section for section in sections if section.kind == _SYMBOLS)
    names, places = content(sections[symbols.link]), []
    exported: dict[str, int] = {}
    addresses: list[tuple[int, str | None, int]] = []
    for at, info, home, value in struct.iter_unpack("<IBxHQ8x", content(symbols)):
        name = names[at : names.index(0, at)].decode()
        places.append(starts.get(home, 0) + value if home else len(image))
        if name and not home:  # of the C library
            addresses.append((len(image) + len(_JUMP), name, 0))
            image += _JUMP + bytes(10)
        elif info >> 4:
            exported[name] = places[-1]

    for section in sections:
        if section.kind == _RELOCATIONS and section.info in starts:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", content(section)):
                place, target = starts[section.info] + offset, places[symbol] + addend
                if kind in _RELATIVE:
                    struct.pack_into("<i", image, place, target - place)
                elif kind == _ABSOLUTE:
                    addresses.append((place, None, target))
                else:
                    raise NotImplementedError(f"relocation of type {kind}")
    return bytes(image), {"functions": exported, "addresses": addresses}
