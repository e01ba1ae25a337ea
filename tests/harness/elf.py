"""Edits ELF files and writes DWARF, for inputs that no compiler would make."""

import random
import struct
from dataclasses import dataclass, field
from pathlib import Path

HEADER_FIELDS = {
    "class": (4, "B"), "data": (5, "B"), "type": (16, "H"), "machine": (18, "H"),
    "phoff": (32, "Q"), "shoff": (40, "Q"), "phnum": (56, "H"), "shnum": (60, "H"),
    "shstrndx": (62, "H"),
}
SECTION_FIELDS = {
    "name": (0, "I"), "type": (4, "I"), "flags": (8, "Q"), "addr": (16, "Q"), "offset": (24, "Q"),
    "size": (32, "Q"), "link": (40, "I"), "info": (44, "I"), "align": (48, "Q"),
    "entsize": (56, "Q"),
}
SECTION_HEADER_SIZE = 64


class Elf:
    """A 64-bit little-endian file. A field is "shoff" in its header, or ".text size"."""

    def __init__(self, source: Path | bytes) -> None:
        self.data = bytearray(source.read_bytes() if isinstance(source, Path) else source)
        headers = [self.get("shoff") + i * SECTION_HEADER_SIZE for i in range(self.get("shnum"))]
        names = struct.unpack_from("<Q", self.data, headers[self.get("shstrndx")] + 24)[0]
        self.sections = {}
        for header in headers:
            start = names + struct.unpack_from("<I", self.data, header)[0]
            self.sections[self.data[start:self.data.index(0, start)].decode()] = header

    def _locate(self, name: str) -> tuple[str, int]:
        section, blank, key = name.rpartition(" ")
        offset, code = SECTION_FIELDS[key] if blank else HEADER_FIELDS[key]
        return "<" + code, offset + (self.sections[section] if blank else 0)

    def get(self, name: str) -> int:
        code, offset = self._locate(name)
        return int(struct.unpack_from(code, self.data, offset)[0])

    def set(self, name: str, value: int) -> "Elf":
        """Keeps as many of the value's low bits as fit."""
        code, offset = self._locate(name)
        struct.pack_into(code, self.data, offset, value % 256 ** struct.calcsize(code))
        return self

    def contents(self, section: str) -> bytes:
        return bytes(self.data[self.get(f"{section} offset"):][:self.get(f"{section} size")])

    def replace(self, section: str, contents: bytes) -> "Elf":
        self.data += bytes(-len(self.data) % 8)
        self.set(f"{section} offset", len(self.data)).set(f"{section} size", len(contents))
        self.data += contents
        return self


def damage(data: bytes, rng: random.Random) -> bytes:
    """Overwrites a few places; in an ELF file, within one section or its header."""
    damaged, start, size = bytearray(data), 0, len(data)
    if data.startswith(b"\x7fELF"):
        elf = Elf(data)
        name = rng.choice(list(elf.sections))
        start, size = elf.get(f"{name} offset"), elf.get(f"{name} size")
        if not size or start + size > len(data) or rng.random() < 0.25:
            start, size = elf.sections[name], SECTION_HEADER_SIZE
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = start + rng.randrange(size)
        new = rng.choice((
            rng.randbytes(1), bytes([damaged[at] ^ 1 << rng.randrange(8)]), b"\0", b"\xff" * 4,
            b"\xff\xff\xff\x7f", b"\xff" * 8, data[start + rng.randrange(size):][:4],
        ))[:start + size - at]
        damaged[at:at + len(new)] = new
    return bytes(damaged)


def uleb(number: int) -> bytes:
    return bytes([number & 0x7F | 0x80]) + uleb(number >> 7) if number > 0x7F else bytes([number])


TAGS = {
    "array": 0x01, "parameter": 0x05, "block": 0x0B, "member": 0x0D, "pointer": 0x0F, "unit": 0x11,
    "struct": 0x13, "function_type": 0x15, "typedef": 0x16, "inherits": 0x1C, "inlined": 0x1D,
    "subrange": 0x21, "base": 0x24, "const": 0x26, "function": 0x2E, "variable": 0x34,
    "namespace": 0x39, "import": 0x3D, "enum": 0x04,
}
NUMBER, ADDRESS, STRING, REFERENCE, EXPRESSION, OFFSET = 0x07, 0x01, 0x08, 0x13, 0x18, 0x17
ATTRIBUTES = {
    "sibling": (0x01, REFERENCE), "location": (0x02, EXPRESSION), "name": (0x03, STRING),
    "size": (0x0B, NUMBER), "bits": (0x0D, NUMBER), "lines": (0x10, OFFSET),
    "low": (0x11, ADDRESS), "length": (0x12, NUMBER), "language": (0x13, NUMBER),
    "imports": (0x18, REFERENCE), "origin": (0x31, REFERENCE), "count": (0x37, NUMBER),
    "offset": (0x38, NUMBER), "file": (0x3A, NUMBER), "line": (0x3B, NUMBER),
    "encoding": (0x3E, NUMBER), "frame": (0x40, EXPRESSION), "specifies": (0x47, REFERENCE),
    "type": (0x49, REFERENCE),
}


@dataclass
class Dwarf:
    """One DWARF 4 unit, written entry by entry. A reference is the label of an entry."""

    _info: bytearray = field(default_factory=lambda: bytearray(b"\0\0\0\0\4\0\0\0\0\0\x08"))
    _abbrevs: dict[bytes, int] = field(default_factory=dict)
    _references: dict[int, str] = field(default_factory=dict)
    _depth: int = 0
    labels: dict[str, int] = field(default_factory=dict)

    def add(self, tag: str, label: str = "", /, **values: int | str | bytes) -> "Dwarf":
        return self._write(tag, label, False, values)

    def open(self, tag: str, label: str = "", /, **values: int | str | bytes) -> "Dwarf":
        """An entry whose children follow, up to close() or the end of the unit."""
        return self._write(tag, label, True, values)

    def close(self) -> "Dwarf":
        self._depth -= 1
        self._info.append(0)
        return self

    def _write(
        self, tag: str, label: str, has_children: bool, values: dict[str, int | str | bytes]
    ) -> "Dwarf":
        shape = bytes([TAGS[tag], has_children, *(n for key in values for n in ATTRIBUTES[key])])
        self.labels[label] = len(self._info)
        self._depth += has_children
        self._info += uleb(self._abbrevs.setdefault(shape, len(self._abbrevs) + 1))
        for key, value in values.items():
            form = ATTRIBUTES[key][1]
            if isinstance(value, bytes):
                self._info += uleb(len(value)) + value
            elif isinstance(value, int):
                self._info += value.to_bytes(4 if form == OFFSET else 8, "little")
            elif form == STRING:
                self._info += value.encode() + b"\0"
            else:
                self._references[len(self._info)] = value
                self._info += bytes(4)
        return self

    def put_into(self, elf: Elf) -> Elf:
        info = self._info + bytes(self._depth)
        struct.pack_into("<I", info, 0, len(info) - 4)
        for at, label in self._references.items():
            struct.pack_into("<I", info, at, self.labels[label])
        abbrevs = b"".join(uleb(code) + shape + b"\0\0" for shape, code in self._abbrevs.items())
        return elf.replace(".debug_info", bytes(info)).replace(".debug_abbrev", abbrevs + b"\0")
