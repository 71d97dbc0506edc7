"""Reads ringq's public C headers: their declarations, and what the comments say of each."""
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

TAG = re.compile(r"\b(Threads|Blocking|Return|Priority): +")
FUNCTION = re.compile(r"(?:RQ_API|FFRT_C_API|static inline) ([^(]*?(\w+)\(.*?\))"
                      r"\s*(?:__attribute__.*)?(?:;|\n\{.*\n\})$", re.DOTALL)
SIGN_OF_WAITING = re.compile(r"deadline_ns|RQ_FOREVER|(?<!try_)(?:wait|wait_deps|sleep)\(")
DEFINED_NAME = re.compile(r"#define (\w+)|\(\*(\w+)\)\([^;]*;$|(\w+);$")
# What a C programmer's eye takes as one thing. The rest of a header is for the compiler.
TOKEN = re.compile(r"""
    (?P<comment>^/\*.*?\*/\n)
  | (?P<blank>^\n)
  | (?P<code>^\#define\ (?:\\\n|[^\n])*\n
           | ^static\ inline\ .*?^\}\n
           | ^(?:typedef\ )?(?:struct|enum|union)[^;{]*\{.*?^\}[^;]*;\n
           | ^(?:typedef|RQ_API|FFRT_C_API)\ [^;]*;[^\n]*\n)
  | ^[^\n]*\n""", re.DOTALL | re.MULTILINE | re.VERBOSE)
PLUMBING = re.compile(r"RINGQ_\w+_H|\w+_API|errno|rq_errno_location|RQ_PADDING|RQ_SCALED\w*"
                      r"|\w+_sized")


@dataclass(frozen=True)
class Comment:
    text: str  # what comes before the first tag
    tags: dict[str, str]


@dataclass(frozen=True)
class Call:
    name: str
    prototype: str
    comment: Comment
    line: int
    waits: bool  # by its name, or because it takes or passes on a deadline

    @property
    def returns_status(self) -> bool:
        return self.prototype.startswith(("int ", "int64_t ", "ssize_t "))


@dataclass(frozen=True)
class Definition:
    """A type or a macro."""
    name: str
    code: str
    comment: Comment


@dataclass(frozen=True)
class Header:
    path: Path
    comment: Comment
    calls: list[Call]
    definitions: list[Definition]

    @property
    def include(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"


def parse_comment(source: str) -> Comment:
    lines = re.sub(r"^/\*\*?|\s*\*/\s*$", "", source).split("\n")
    text = "\n".join(re.sub(r"^ \* ?", "", line) for line in lines).strip()
    before, *tagged = TAG.split(text)
    return Comment(before.strip(), {tag: value.strip()
                                    for tag, value in zip(tagged[::2], tagged[1::2])})


def lay_out(prototype: str) -> str:
    """Break a prototype between its parameters, to fit a man page."""
    flat = " ".join(prototype.split()) + ";"
    lines = textwrap.wrap(re.sub(r"(?<!,) ", "\0", flat), 72, subsequent_indent=" " * 8,
                          break_long_words=False)
    return "\n".join(lines).replace("\0", " ")


def read_header(path: Path) -> Header:
    """A /** comment covers the declarations after it, up to the next blank line or comment."""
    source = path.read_text()
    opening, *tokens = TOKEN.finditer(source)
    header = Header(path, parse_comment(opening["comment"] or ""), [], [])
    comment = silence = Comment("", {})
    for token in tokens:
        code = (token["code"] or "").rstrip()
        if not code:
            is_doc = (token["comment"] or "").startswith("/**")
            comment = parse_comment(token["comment"]) if is_doc else silence
        elif call := FUNCTION.match(code):
            if not PLUMBING.fullmatch(call[2]):
                waits = bool(SIGN_OF_WAITING.search(code))
                line = source.count("\n", 0, token.start()) + 1
                header.calls.append(Call(call[2], lay_out(call[1]), comment, line, waits))
        elif defined := DEFINED_NAME.search(re.sub(r"\s*/\*.*?\*/", "", code, flags=re.DOTALL)):
            name = defined[defined.lastindex or 0]
            if not PLUMBING.fullmatch(name):
                header.definitions.append(Definition(name, code, comment))
    return header
