"""Decides what each page of the reference says, whatever its format."""
import re
from dataclasses import dataclass
from pathlib import Path

from headers import Call, Definition, Header, read_header

Code = tuple[str]  # shown as it is, unlike a plain string, which is prose


@dataclass(frozen=True)
class Page:
    name: str
    summary: str
    sections: dict[str, list[str | Code]]


@dataclass(frozen=True)
class Library:
    """Its umbrella header lists, with these tags, the rules that hold where a comment is silent."""
    name: str
    umbrella: Header
    headers: list[Header]

    def topic_name(self, header: Header) -> str:
        return f"{self.name}-{header.path.stem}"


def read_libraries(include: Path) -> list[Library]:
    libraries = []
    for name, umbrella in ("ringq", include / "ringq/ringq.h"), ("ringq-ffrt",
                                                                 include / "ffrt/ffrt.h"):
        headers = [read_header(path) for path in sorted(umbrella.parent.glob("*.h"))]
        libraries.append(Library(name, read_header(umbrella),
                                 [each for each in headers if each.calls or each.definitions]))
    return libraries


def first_sentence(text: str) -> str:
    return re.split(r"\.(?:\s|$)", " ".join(text.split()))[0]


def sentence(text: str) -> str:
    """Start with a capital, unless the first word is a name from the code."""
    return re.sub(r"^[a-z]+(?=[ ,;])", lambda word: word[0].capitalize(), text)


def faults(library: Library) -> list[str]:
    """Name the calls whose comments leave out what the general rules cannot supply."""
    found = [f"{library.umbrella.path}: its opening comment gives no rule for \"{tag}:\""
             for tag in ("Threads", "Blocking", "Return")
             if tag not in library.umbrella.comment.tags]
    for header in library.headers:
        for call in header.calls:
            place = f"{header.path}:{call.line}: {call.name}()"
            if not call.comment.text and not call.comment.tags:
                found.append(f"{place} has no /** comment")
            if call.waits and "Blocking" not in call.comment.tags | header.comment.tags:
                found.append(f"{place} waits, so its comment or its header's needs \"Blocking:\"")
    return found


def call_page(library: Library, header: Header, call: Call) -> Page:
    own, shared, rules = call.comment.tags, header.comment.tags, library.umbrella.comment.tags
    threads = own.get("Threads") or shared.get("Threads") or rules["Threads"]
    blocking = own.get("Blocking") or (call.waits and shared.get("Blocking")) or rules["Blocking"]
    returns = [tags["Return"] for tags in (own, shared) if "Return" in tags]
    if call.prototype.startswith(f"void {call.name}"):
        returns = ["Nothing."]
    elif not returns:
        returns = [rules["Return"] if call.returns_status else "The value described above."]
    return Page(call.name, first_sentence(call.comment.text or header.comment.text), {
        "Synopsis": [(f"#include <{header.include}>\n\n{call.prototype}",)],
        "Description": [call.comment.text, own.get("Priority", "")],
        "Thread safety": [sentence(threads)],
        "Blocking": [sentence(blocking)],
        "Return value and errors": [sentence(each) for each in returns],
        "Notes": [header.comment.text],
        "See also": [f"{library.topic_name(header)}(3), {library.name}(3)"],
    })


def type_page(library: Library, header: Header, definition: Definition) -> Page:
    comment = definition.comment
    return Page(definition.name, first_sentence(comment.text) or f"a type of {header.include}", {
        "Synopsis": [(f"#include <{header.include}>\n\n{definition.code}",)],
        "Description": [comment.text, *tagged(comment.tags)],
        "See also": [f"{library.topic_name(header)}(3), {library.name}(3)"],
    })


def tagged(tags: dict[str, str]) -> list[str]:
    return [f"{tag}: {text}" for tag, text in tags.items()]


def topic_page(library: Library, header: Header, types: list[Definition]) -> Page:
    constants: list[str | Code] = []
    previous = None
    for each in header.definitions:
        if each not in types:
            constants += [each.comment.text if each.comment is not previous else "", (each.code,)]
            previous = each.comment
    return Page(library.topic_name(header), first_sentence(header.comment.text), {
        "Description": [header.comment.text, *tagged(header.comment.tags)],
        "Constants": constants,
        "Types": [", ".join(f"{each.name}(3)" for each in types)],
        "Calls": [", ".join(f"{call.name}(3)" for call in header.calls)],
        "See also": [f"{library.name}(3)"],
    })


def library_pages(library: Library) -> list[Page]:
    rules = library.umbrella.comment
    pages = [Page(library.name, first_sentence(rules.text).removeprefix(f"{library.name}: "), {
        "Synopsis": [(f"#include <{library.umbrella.include}>\n\n"
                      f"cc program.c $(pkg-config --cflags --libs {library.name})",)],
        "Description": [rules.text, *tagged(rules.tags)],
        "Topics": ["\n".join(f"- {library.topic_name(each)}(3): {first_sentence(each.comment.text)}"
                             for each in library.headers)],
    })]
    for header in library.headers:
        types = [each for each in header.definitions if each.code.startswith("typedef")]
        pages.append(topic_page(library, header, types))
        pages += [type_page(library, header, each) for each in types]
        pages += [call_page(library, header, call) for call in header.calls]
    return pages
