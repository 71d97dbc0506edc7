"""Writes pages of the reference for man, and as Markdown."""
import re
import textwrap
from collections.abc import Iterator

from pages import Code, Page

ITEM_START = re.compile(r"\n\s*(?=- |\d\. |(?:-E[A-Z2]+|above 0)(?:, -E[A-Z2]+)*(?:  |$))", re.M)
MARKED = re.compile(r"@p (\w+)|`([^`]+)`")


def blocks(parts: list[str | Code]) -> Iterator[tuple[str, str]]:
    """Split comments into what they hold: "code", "text" or a list's "item"."""
    for part in parts:
        if isinstance(part, tuple):
            yield "code", part[0]
            continue
        for paragraph in filter(None, part.split("\n\n")):
            if paragraph.startswith("    "):
                yield "code", textwrap.dedent(paragraph)
                continue
            pieces = ITEM_START.split(paragraph)
            for index, piece in enumerate(pieces):
                is_item = index > 0 or (len(pieces) > 1 and re.match(r"[-\d]", piece))
                piece = re.sub(r"^(0|above 0|-E[A-Z2, -]+?)  +", r"\1: ", piece.removeprefix("- "))
                yield "item" if is_item else "text", " ".join(piece.split())


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-")
    return re.sub(r"^[.']", r"\\&\g<0>", text, flags=re.MULTILINE)


def man_page(page: Page, version: str) -> str:
    summary = MARKED.sub(lambda mark: mark[1] or mark[2], page.summary)
    lines = [f'.TH {page.name} 3 "" "ringq {version}" "ringq manual"', ".ad l", ".nh",
             ".SH NAME", rf"{page.name} \- {roff(summary)}"]
    for title, parts in page.sections.items():
        if any(parts):
            lines.append(f".SH {title.upper()}")
        for kind, text in blocks(parts):
            if kind == "code":
                lines += [".PP", ".EX", roff(text), ".EE"]
            else:
                lines += [r".IP \(bu 2" if kind == "item" else ".PP",
                          MARKED.sub(lambda mark: rf"\fI{mark[1] or mark[2]}\fP", roff(text))]
    return "\n".join(lines) + "\n"


def markdown(pages: list[Page], version: str) -> str:
    out = [f"# ringq {version} reference"]
    for page in pages:
        out.append(f"## {page.name}")
        for title, parts in page.sections.items():
            if any(parts):
                out.append(f"**{title}**")
            for kind, text in blocks(parts):
                if kind == "code":
                    out.append(f"```c\n{text}\n```")
                    continue
                text = MARKED.sub(lambda mark: f"`{mark[1] or mark[2]}`", text).replace("*", r"\*")
                text = re.sub(r"([\w-]+)\(3\)", r"[\1](#\1)", text)
                out.append(f"- {text}" if kind == "item" else text)
    return "\n\n".join(out) + "\n"
