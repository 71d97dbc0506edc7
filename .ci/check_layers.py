"""Checks the source against the table of layers in docs/design.md.

Usage: check_layers.py BUILD_DIR, where the libraries and the command have been built.

1. Includes and calls point down the table. Folders on one row do not use each other, and the top
   row uses public headers only. A folder that the table lacks belongs to the one above it.
2. Modules form no cycle, by includes or by calls. A module is x.c with x.h.
3. A header named internal.h is not reached from outside its folder, even through other headers.

The ringq command reads the library's structs from another process. The files that do so, and those
that describe the structs to it, may include any header."""
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
# Where the compiler looks after the including file's own folder.
SEARCH_PATH = ["include", "include/ffrt/compat", "src", "."]
# The one upward use: a constant table that is declared low, and by which low layers call high ones.
HOOKS = ("rq_hooks", Path("src/runtime/hooks.c"))
INSPECTORS = [Path("src/tool/inspect"), Path("src/runtime/layout.h"), Path("src/runtime/root.c")]


def inspects(path: Path) -> bool:
    return any(path.is_relative_to(each) for each in INSPECTORS)


@dataclass(frozen=True)
class Use:
    """An include or a call. The paths are relative to the root."""
    user: Path
    used: Path
    symbol: str = ""  # none for an include

    def __str__(self) -> str:
        return (f"{self.user} uses {self.symbol}, of {self.used}" if self.symbol
                else f"{self.user} includes {self.used}")


class Table:
    def __init__(self, design: str) -> None:
        section = design.split("## Layers")[1].split("\n## ")[0]
        rows = re.findall(r"^\| (`[^|]+)\|", section, re.MULTILINE)
        # A remark in parentheses names no layer.
        self.rows = {Path(folder): number for number, row in enumerate(rows)
                     for folder in re.findall(r"`([\w/]+)/`", re.sub(r"\(.*?\)", "", row))}

    def layer_of(self, path: Path) -> Path | None:
        return next((folder for folder in path.parents if folder in self.rows), None)

    def allows(self, use: Use) -> bool:
        if use.used.is_relative_to("include/ringq"):
            return True
        if use.used.is_relative_to("include/ffrt"):
            return use.user.is_relative_to("src/ffrt") or use.user.is_relative_to("include/ffrt")
        user, used = self.layer_of(use.user), self.layer_of(use.used)
        if not user or not used:
            return False
        # The top row is linked separately, so it can only call what the library exports.
        is_private = self.rows[user] == 0 and not use.symbol and not inspects(use.user)
        return user == used or (self.rows[user] < self.rows[used] and not is_private)


def includes(root: Path, path: Path) -> Iterator[Use]:
    for match in filter(None, map(INCLUDE.match, (root / path).read_text().splitlines())):
        folders = [path.parent] * (match[1] == '"') + [Path(each) for each in SEARCH_PATH]
        found = [root / each / match[2] for each in folders if (root / each / match[2]).is_file()]
        if found:
            yield Use(path, found[0].resolve().relative_to(root))


def objects_of(root: Path, build_dir: Path) -> dict[Path, Path]:
    """Map each source to its object in a shared library or the command, where that is built."""
    objects = {}
    for entry in json.loads((build_dir / "compile_commands.json").read_text()):
        source, built = (Path(entry["directory"], entry[key]).resolve()
                         for key in ("file", "output"))
        if entry["output"].startswith("src/") and ".a.p/" not in entry["output"] and built.exists():
            objects[source.relative_to(root)] = built
    return objects


def symbols(path: Path, kind: str) -> list[str]:
    return subprocess.run(["nm", "--extern-only", "--format=just-symbols", kind, path],
                          check=True, capture_output=True, text=True).stdout.split()


def calls(objects: dict[Path, Path]) -> Iterator[Use]:
    """An include of a public header hides where a call goes, so read the objects too."""
    homes = {symbol: source for source, path in objects.items()
             for symbol in symbols(path, "--defined-only")}
    for source, path in objects.items():
        for symbol in symbols(path, "--undefined-only"):
            if symbol in homes and (symbol, homes[symbol]) != HOOKS:
                yield Use(source, homes[symbol], symbol)


def routes(uses: dict[Path, list[Use]], start: Path, by_module: bool) -> dict[Path, list[Use]]:
    """Map all that can be reached from `start` to a shortest chain of uses that leads there."""
    found: dict[Path, list[Use]] = {}
    queue: list[tuple[Path, list[Use]]] = [(start, [])]
    for place, route in queue:
        for use in uses.get(place, []):
            target = use.used.with_suffix("") if by_module else use.used
            if target not in found:
                found[target] = [*route, use]
                queue.append((target, found[target]))
    return found


def describe(route: Iterable[Use]) -> str:
    return "".join(f"\n    {use}" for use in route)


def cycle_faults(uses: list[Use]) -> Iterator[str]:
    """Give the shortest cycle through each module that is on one, and each cycle once."""
    by_user: dict[Path, list[Use]] = {}
    for use in uses:
        if use.user.with_suffix("") != use.used.with_suffix(""):
            by_user.setdefault(use.user.with_suffix(""), []).append(use)
    cycles = {frozenset(use.user.with_suffix("") for use in route): route for module in by_user
              if (route := routes(by_user, module, by_module=True).get(module))}
    for route in sorted(cycles.values(), key=len):
        yield f"a cycle of {len(route)} modules:{describe(route)}"


def privacy_faults(included: dict[Path, list[Use]]) -> Iterator[str]:
    for path in (each for each in included if not inspects(each)):
        for header, route in routes(included, path, by_module=False).items():
            # An outside header on the way is reported itself, which spares all who include it.
            if (header.name == "internal.h" and not path.is_relative_to(header.parent)
                    and all(use.used.is_relative_to(header.parent) for use in route)):
                yield f"{path} reaches the private {header}:{describe(route)}"


def check(root: Path, build_dir: Path) -> list[str]:
    table = Table((root / "docs/design.md").read_text())
    files = sorted(path.relative_to(root) for top in ("src", "uring", "include")
                   for path in (root / top).rglob("*") if path.suffix in (".c", ".h", ".S"))
    included = {path: list(includes(root, path)) for path in files}
    objects = objects_of(root, build_dir)
    uses = [use for each in included.values() for use in each] + list(calls(objects))
    unplaced = {path.parent for path in files
                if not table.layer_of(path) and not path.is_relative_to("include")}
    return [*(f"{folder} is not in the table" for folder in sorted(unplaced)),
            *(f"{path} has no object in {build_dir}" for path in files
              if path.suffix != ".h" and path not in objects),
            *(f"against the table: {use}" for use in uses if not table.allows(use)),
            *cycle_faults(uses), *privacy_faults(included)]


if __name__ == "__main__":
    faults = check(Path(__file__).resolve().parents[1], Path(sys.argv[1]))
    print(*faults, f"{len(faults)} faults", sep="\n")
    sys.exit(bool(faults))
