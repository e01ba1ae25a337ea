"""Writes perf.data files with what this machine cannot record, such as branch stacks."""

import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (
    1 << bit for bit in range(12)
)
IDENTIFIER = 1 << 16
BRANCH_ANY, BRANCH_ANY_CALL, BRANCH_CALL_STACK, BRANCH_HW_INDEX = 1 << 3, 1 << 4, 1 << 11, 1 << 17
KERNEL, USER = 1, 2
ATTR_SIZE = 128
FIXED_PERIOD = 1000


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str | Path) -> bytes:
    raw = str(text).encode()
    return raw + bytes(8 - len(raw) % 8)


def record(kind: int, body: bytes = b"", misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


@dataclass(frozen=True)
class Branch:
    source: int
    target: int
    cycles: int = 0
    predicted: bool | None = True

    def pack(self) -> bytes:
        verdict = {None: 0, False: 1, True: 2}[self.predicted]
        return words(self.source, self.target, verdict | self.cycles << 4)


@dataclass
class Recording:
    """Event number N is hardware event N, and has the ID N + 1."""

    fields: int = IP | TID | TIME | PERIOD
    branch_filter: int = BRANCH_ANY
    nr_events: int = 1
    records: list[bytes] = field(default_factory=list)
    features: dict[int, bytes] = field(default_factory=dict)

    def _chosen(self, *parts: tuple[int, bytes]) -> bytes:
        return b"".join(part for flag, part in parts if self.fields & flag)

    def _add(self, kind: int, body: bytes, misc: int, time: int) -> None:
        last = words(self.nr_events)
        trailer = self._chosen((TID, words(0)), (TIME, words(time)), (ID, last),
                               (STREAM_ID, last), (CPU, words(0)), (IDENTIFIER, last))
        self.records.append(record(kind, body + trailer, misc))

    def map(self, path: str | Path, start: int, size: int, offset: int = 0, pid: int = 1,
            time: int = 0, mode: int = USER) -> None:
        body = struct.pack("<iiQQQ", pid, pid, start, size, offset) + padded(path)
        self._add(1, body, mode, time)

    def fork(self, pid: int, parent: int, time: int) -> None:
        self._add(7, struct.pack("<IIIIQ", pid, parent, pid, parent, time), 0, time)

    def execute(self, pid: int, time: int) -> None:
        self._add(3, struct.pack("<II", pid, pid) + padded("prog"), 1 << 13, time)

    def end_round(self) -> None:
        self.records.append(record(68))

    def sample(self, ip: int, period: int = 1, pid: int = 1, time: int = 1, event: int = 0,
               cpu: int = 0, mode: int = USER, branches: Sequence[Branch] = ()) -> None:
        """`branches` are in the order in which they were taken."""
        number = words(event + 1)
        index = words(7) if self.branch_filter & BRANCH_HW_INDEX else b""
        stack = words(len(branches)) + index + b"".join(b.pack() for b in reversed(branches))
        self.records.append(record(9, self._chosen(
            (IDENTIFIER, number), (IP, words(ip)), (TID, struct.pack("<II", pid, pid)),
            (TIME, words(time)), (ADDR, words(0xdead)), (ID, number), (STREAM_ID, number),
            (CPU, words(cpu)), (PERIOD, words(period)), (CALLCHAIN, words(2, ip, 5)),
            (RAW, struct.pack("<I", 12) + b"twelve bytes"), (BRANCH_STACK, stack),
        ), mode))

    def build_id(self, path: str | Path, digits: str, mode: int = USER) -> None:
        """As older perf does: padded, without its size."""
        body = struct.pack("<i", -1) + bytes.fromhex(digits).ljust(24, b"\0") + padded(path)
        self.features[2] = self.features.get(2, b"") + record(0, body, mode)

    def build_ids_for_pipe(self) -> bytes:
        """The same entries, as the records that `perf inject -b` adds."""
        entries, records = self.features.get(2, b""), b""
        while entries:
            _, misc, size = struct.unpack_from("<IHH", entries)
            records += record(67, entries[8:size], misc)
            entries = entries[size:]
        return records

    def _attr(self, event: int) -> bytes:
        sample_id_all = 1 << 18
        branch_filter = self.branch_filter if self.fields & BRANCH_STACK else 0
        return (struct.pack("<II", 0, ATTR_SIZE) + words(
            event, FIXED_PERIOD, self.fields, 0, sample_id_all, 0, 0, 0, branch_filter
        )).ljust(ATTR_SIZE, b"\0")

    def pipe_header(self) -> bytes:
        attrs = (record(64, self._attr(n) + words(n + 1)) for n in range(self.nr_events))
        return b"PERFILE2" + words(16) + b"".join(attrs)

    def write(self, path: Path) -> Path:
        ids_at = 104
        ids = words(*range(1, self.nr_events + 1))
        attrs = b"".join(self._attr(n) + words(ids_at + 8 * n, 8) for n in range(self.nr_events))
        data = b"".join(self.records)
        data_at = ids_at + len(ids) + len(attrs)
        features = self.features | ({15: b""} if self.fields & BRANCH_STACK else {})
        table, bodies = b"", b""
        for _, body in sorted(features.items()):
            table += words(data_at + len(data) + 16 * len(features) + len(bodies), len(body))
            bodies += body
        header = b"PERFILE2" + words(
            ids_at, ATTR_SIZE + 16, ids_at + len(ids), len(attrs), data_at, len(data), 0, 0,
            sum(1 << feature for feature in features), 0, 0, 0,
        )
        path.write_bytes(header + ids + attrs + data + table + bodies)
        return path
