"""Makes the man pages and reference.md from the public headers, or checks their comments."""
import argparse
import shutil
import sys
from pathlib import Path

from formats import man_page, markdown
from pages import faults, library_pages, read_libraries

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "include"


def write_depfile(out: Path) -> None:
    """Tell ninja what the pages are made from. A new header changes its umbrella header."""
    inputs = [str(path).replace(" ", r"\ ")
              for path in (*HERE.glob("*.py"), *INCLUDE.glob("*/*.h"))]
    (out / "reference.d").write_text(f"{out / 'man3'}: {' '.join(inputs)}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--check", action="store_true", help="name the calls that lack a contract")
    mode.add_argument("--out", type=Path, help="where to put man3/ and reference.md")
    parser.add_argument("--version", default="", help="ringq's, for the pages' footers")
    options = parser.parse_args()

    libraries = read_libraries(INCLUDE)
    if options.check:
        found = [fault for library in libraries for fault in faults(library)]
        calls = sum(len(header.calls) for library in libraries for header in library.headers)
        print(*found, f"{calls} calls, {len(found)} faults", sep="\n")
        return bool(found)

    pages = [page for library in libraries for page in library_pages(library)]
    man3 = options.out / "man3"
    shutil.rmtree(man3, ignore_errors=True)
    man3.mkdir(parents=True)
    for page in pages:
        (man3 / f"{page.name}.3").write_text(man_page(page, options.version))
    (options.out / "reference.md").write_text(markdown(pages, options.version))
    write_depfile(options.out)
    return 0


if __name__ == "__main__":
    sys.exit(main())
