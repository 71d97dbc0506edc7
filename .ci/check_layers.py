"""Checks that includes and calls point down the table of layers in docs/design.md.

Usage: check_layers.py BUILD_DIR, where the libraries and the command have been built."""
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
# Where the compiler looks after the including file's own folder.
SEARCH_PATH = ["include", "include/ffrt/compat", "src", "."]


def read_ranks() -> dict[str, int]:
    """Map each folder to its row. Row 0, the top, may use the public headers only."""
    section = (ROOT / "docs/design.md").read_text().split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`[^|]+)\|", section, re.MULTILINE)
    return {folder: rank for rank, row in enumerate(rows)
            for folder in re.findall(r"`([\w/]+)/`", row)}


def folder_of(path: Path) -> str:
    parts = path.relative_to(ROOT).parts
    return parts[0] if parts[0] == "uring" else "/".join(parts[:2])


def may_use(ranks: dict[str, int], user: str, used: str) -> bool:
    if used in (user, "include/ringq"):
        return True
    if used == "include/ffrt":
        return user == "src/ffrt"
    return user in ranks and used in ranks and 0 < ranks[user] < ranks[used]


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if match := INCLUDE.match(line):
            folders = [path.parent] * (match[1] == '"') + [ROOT / each for each in SEARCH_PATH]
            found = [each / match[2] for each in folders if (each / match[2]).is_file()]
            if found:
                yield number, found[0].resolve()


def symbols(path: Path, kind: str) -> list[str]:
    return subprocess.run(["nm", "--extern-only", "--format=just-symbols", kind, path],
                          check=True, capture_output=True, text=True).stdout.split()


def call_faults(ranks: dict[str, int], sources: list[Path], build_dir: Path) -> Iterator[str]:
    """An include of a public header hides where a call goes, so read the objects too."""
    objects = {}
    for source in sources:
        if source.suffix != ".h" and ranks.get(folder_of(source)):
            name = str(source.relative_to(ROOT)).replace("src/", "").replace("/", "_")
            if built := next(build_dir.glob(f"src/libringq.so*.p/*{name}.o"), None):
                objects[source] = built
            else:
                yield f"{source.relative_to(ROOT)}: has no object in {build_dir}"
    homes = {symbol: folder_of(source) for source, path in objects.items()
             for symbol in symbols(path, "--defined-only") if symbol.startswith("rq_")}
    for source, path in objects.items():
        for symbol in symbols(path, "--undefined-only"):
            if symbol in homes and not may_use(ranks, folder_of(source), homes[symbol]):
                yield f"{source.relative_to(ROOT)}: uses {symbol}, of {homes[symbol]}"


def main() -> int:
    ranks = read_ranks()
    sources = sorted(path for top in ("src", "uring", "include") for path in (ROOT / top).rglob("*")
                     if path.suffix in (".c", ".h", ".S"))
    faults = [f"{folder}: is not in the table" for folder in sorted(set(map(folder_of, sources)))
              if folder not in ranks and not folder.startswith("include/")]
    faults += [f"{path.relative_to(ROOT)}:{number}: includes {target.relative_to(ROOT)}"
               for path in sources for number, target in includes(path)
               if not may_use(ranks, folder_of(path), folder_of(target))]
    faults += call_faults(ranks, sources, Path(sys.argv[1]))
    print(*faults, f"{len(sources)} files, {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
