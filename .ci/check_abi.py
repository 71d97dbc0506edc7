"""Checks that a library can stand in for a released one.

Usage: check_abi.py OLD_HEADERS OLD_LIBRARY NEW_HEADERS NEW_LIBRARY, built with debugging data.
It may add symbols, in a new version node. A struct that crosses the ABI with its size, or that only
the library makes, may gain fields beyond its released size. A function that returned nothing may
return an int. Any other finding of abidiff fails."""
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MADE_BY_THE_LIBRARY = {"rq_overrun", "rq_snapshot"}
PASSED_WITH_SIZE = re.compile(r"(\w+) \*(\w+),\s+size_t \2_size")
HARMLESS = re.compile(r"|.* summary: .*|\d+ data member insertions?:|\d+ functions? with some .*")
GAINS_A_RESULT = re.compile(r"\[C\] 'function void .*\n *return type changed:\n"
                            r" *type name changed from 'void' to 'int'\n *type size .*\n\n")
ABIDIFF_FAILED = 3  # the bits of its exit status that do not describe the libraries


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def symbol_faults(old: str, new: str) -> Iterator[str]:
    before, after = (set(output_of("nm", "--dynamic", "--defined-only", "-j", library).split())
                     for library in (old, new))
    released_nodes = {symbol.partition("@@")[2] for symbol in before}
    yield from (f"{symbol} is gone" for symbol in sorted(before - after))
    for symbol in sorted(after - before):
        if not symbol.startswith("RINGQ_") and symbol.partition("@@")[2] in released_nodes:
            yield f"{symbol} is new, but not in a new version node"


def type_faults(report: str, growing: set[str]) -> Iterator[str]:
    """Yield each line of abidiff's report that is not known to be harmless."""
    struct, old_size = "", sys.maxsize
    for line in map(str.strip, GAINS_A_RESULT.sub("", report).splitlines()):
        if match := re.fullmatch(r"'struct (\w+)(?: at .*)?' changed:", line):
            struct, old_size = match[1], sys.maxsize
            allowed = struct in growing
        elif match := re.match(r"type size changed from (\d+) to (\d+)", line):
            old_size = int(match[1])
            allowed = int(match[2]) > old_size
        elif match := re.match(r"'[^']*', at offset (\d+)", line):
            allowed = int(match[1]) >= old_size
        else:
            allowed = bool(HARMLESS.fullmatch(line))
        if not allowed:
            yield f"{struct}: {line}"


def main(old_headers: str, old: str, new_headers: str, new: str) -> int:
    growing = MADE_BY_THE_LIBRARY | {match[1] for header in Path(old_headers).rglob("*.h")
                                     for match in PASSED_WITH_SIZE.finditer(header.read_text())}
    result = subprocess.run(["abidiff", "--leaf-changes-only", "--no-added-syms",
                             "--fail-no-debug-info", "--drop-private-types",
                             "--headers-dir1", old_headers, "--headers-dir2", new_headers,
                             old, new], capture_output=True, text=True, check=False)
    faults = [*symbol_faults(old, new), *type_faults(result.stdout, growing)]
    if result.returncode < 0 or result.returncode & ABIDIFF_FAILED:
        faults.append(f"abidiff failed: {result.stderr}")
    print(result.stdout, *faults, f"{Path(new).name}: {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
