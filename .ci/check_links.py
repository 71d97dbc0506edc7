"""Checks that each relative link in the given Markdown files leads to a file, and to a heading."""
import re
import sys
from pathlib import Path

FENCE = re.compile(r"^( *)```.*?^\1```", re.DOTALL | re.MULTILINE)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]*))?\)")


def prose(page: Path) -> str:
    """Code blocks become blank lines, so that lines keep their numbers."""
    return FENCE.sub(lambda block: "\n" * block[0].count("\n"), page.read_text())


def anchors(page: Path) -> set[str]:
    """An anchor is a heading in lower case, with no punctuation and a hyphen for each space."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in HEADING.findall(prose(page))}


def main() -> int:
    count = failures = 0
    for page in map(Path, sys.argv[1:]):
        text = prose(page)
        for link in LINK.finditer(text):
            count += 1
            target = page.parent / link[1] if link[1] else page
            if not target.exists():
                problem = f"there is no file {target}"
            elif link[2] and target.suffix == ".md" and link[2] not in anchors(target):
                problem = f"{target} has no heading for #{link[2]}"
            else:
                continue
            line = text.count("\n", 0, link.start()) + 1
            print(f"{page}:{line}: {problem}")
            failures += 1
    print(f"{count} links, {failures} failures")
    return bool(failures) or not count


if __name__ == "__main__":
    sys.exit(main())
