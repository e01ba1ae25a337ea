"""A program in which every name tries to be more than text."""

import json
from pathlib import Path

from .programs import Programs

# It holds an escape, a new line, a probe definition, bpftrace code and bytes that are not UTF-8.
PAYLOAD = b'\x1b[2J\np:ADDED f\n%n");printf("\\nADDED");//\xff\xc2\x9b\\'.ljust(48, b"\r")
AS_JSON = PAYLOAD.decode(errors="replace")
AS_TEXT = r"\x1b[2J\x0ap:ADDED f"  # how it starts
AS_KERNEL = (
    "-O2 -fno-pie -no-pie -mcmodel=kernel -nostdlib -Wl,-e,main,-Ttext=0xffffffff81000000 "
    "-Wl,--defsym,_text=ADDR(.text),--defsym,prctl=main,--defsym,linux_banner=main"
)


def build(programs: Programs, output: Path, flags: str = "-O2 -no-pie -fno-pie") -> Path:
    clean = programs.compile("hostile-names.c", flags=flags).read_bytes()
    output.write_bytes(clean.replace(b"Q" * len(PAYLOAD), PAYLOAD))
    output.chmod(0o755)
    return output


def holds_payload(document: object) -> bool:
    """Up to its slashes, which a file name has only one of."""
    return json.dumps(AS_JSON.split("/")[0])[1:-1] in json.dumps(document)


def assert_only_text(output: str) -> None:
    assert all(char.isprintable() or char in "\n\t" for char in output), ascii(output)
    assert not any(line.startswith(("p:ADDED", "ADDED")) for line in output.split("\n")), output
