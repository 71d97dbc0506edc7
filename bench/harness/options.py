"""The command line."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .builds import ROOT
from .implementations import IMPLEMENTATIONS, Implementation
from .rows import GROUPS, ROWS, Row

MAX_SCALE = 1000  # as in the drivers

Named = TypeVar("Named", Row, Implementation)


@dataclass(frozen=True)
class Options:
    rows: list[Row]
    implementations: list[Implementation]
    runs: int
    scale: float
    build_dir: Path
    build_only: bool
    scaling: bool
    json_path: Path
    show: Path | None
    compare: list[Path] | None


def listing(title: str, entries: Iterable[Row | Implementation]) -> str:
    return "".join([f"{title}:\n", *(f"  {entry.name:21}{entry.summary}\n"
                                     for entry in entries)])


def scale(text: str) -> float:
    if not 0 < float(text) <= MAX_SCALE:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most {MAX_SCALE}")
    return float(text)


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-s", "--scale", type=scale, default=1,
        help="multiplies the size of each row (default: 1)")
    add("--build-dir", type=Path, default=ROOT / "build-bench", metavar="DIR",
        help="default: build-bench in the source tree")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        description="Time ringq beside its peers. The exit status is 1 if a "
        "build or a run fails,\nbut not for a missed target or a skipped "
        "peer.",
        epilog="\n".join([
            *(listing(f"rows of the group `{name}`", rows)
              for name, rows in GROUPS.items() if name not in ("network", "all")),
            listing("implementations", IMPLEMENTATIONS),
            "One run by hand: DIR/bench/bench-IMPLEMENTATION ROW [SCALE]"]))
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW",
        help="a row, a group or `all` (default: headline)")
    add("-i", "--implementations", action="append", default=[],
        metavar="A,B", help="default: all")
    add("-r", "--runs", type=int, default=5, metavar="N",
        help="runs of each implementation on each row (default: 5)")
    add_shared_options(parser)
    add("--build-only", action="store_true",
        help="build the drivers and print their paths")
    add("--json", type=Path, metavar="FILE",
        help="default: DIR/results.json. For NAME.json, NAME.md and the charts "
        "NAME-ratios.svg and NAME-urgent.svg go beside it.")
    saved = parser.add_mutually_exclusive_group().add_argument
    saved("--scaling", action="store_true",
          help="run on 1, 2, 4 and so on up to all CPUs, and draw NAME-scaling.svg")
    saved("--show", type=Path, metavar="FILE",
          help="run nothing: make the tables and charts of FILE, or of some of its rows")
    saved("--compare", type=Path, nargs=2, metavar=("OLD", "NEW"),
          help="run nothing: compare two JSON files")
    return parser


def choose(parser: argparse.ArgumentParser, kind: str, typed: Sequence[str],
           entries: Sequence[Named],
           groups: Mapping[str, Sequence[Named]]) -> list[Named]:
    """With nothing typed, choose the first of the groups."""
    names = " ".join(typed).lower().replace(",", " ").replace("-", "_").split()
    known = {**groups, **{entry.name: [entry] for entry in entries}}
    for name in names:
        if name not in known:
            parser.error(f"no {kind} is called {name!r}; "
                         f"choose from {', '.join(known)}")
    chosen = [each for name in names or list(groups)[:1] for each in known[name]]
    return [entry for entry in entries if entry in chosen]


def parse() -> Options:
    parser = make_parser()
    args = parser.parse_intermixed_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if args.json and (args.json.is_dir() or not args.json.parent.is_dir()):
        parser.error(f"--json: cannot make a file at {args.json}")
    build_dir = args.build_dir.resolve()
    return Options(
        choose(parser, "row", args.rows or (["all"] if args.show else []),
               ROWS, GROUPS),
        choose(parser, "implementation", args.implementations,
               IMPLEMENTATIONS, {"all": IMPLEMENTATIONS}),
        args.runs, args.scale, build_dir, args.build_only, args.scaling,
        args.json or build_dir / "results.json", args.show, args.compare)
