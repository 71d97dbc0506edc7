"""Compiles every ```c and ```cpp sample in the Markdown files that it is given.

A sample with a main() is compiled as it stands. In any other, includes, static functions,
prototypes and one-line structs stay at file scope, and the rest becomes a function's body. The
names that such a fragment uses without declaring them come from sample_names.h."""
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FENCE = re.compile(r"^( *)```([\w+]*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
FILE_SCOPE = re.compile(r"^#include.*\n|^static [^=;{]*\)\n\{\n(?s:.*?)^\}\n"
                        r"|^struct \w+ \{.*\};\n|^int \w+\(.*\);.*\n", re.MULTILINE)
COMPILERS = {"c": ["gcc", "-xc", "-std=gnu11"], "cpp": ["g++", "-xc++", "-std=gnu++17"]}
NOT_CODE = ("sh", "text", "ini", "json", "meson", "cmake", "yaml")
FLAGS = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-Wno-unused", "-Wno-unused-parameter",
         f"-I{ROOT}/include", f"-I{ROOT}/include/ffrt/compat", f"-I{ROOT}/.ci", "-"]


def as_program(code: str, page: str, line: int) -> str:
    """Errors name the page and its lines."""
    def place(offset: int) -> str:
        lines_before = code.count("\n", 0, offset)
        return f'#line {line + lines_before} "{page}"\n'

    if re.search(r"^int main\(", code, re.MULTILINE):
        return place(0) + code
    outside = "".join(place(part.start()) + part[0] for part in FILE_SCOPE.finditer(code))
    inside = FILE_SCOPE.sub(lambda part: "\n" * part[0].count("\n"), code)
    return f'#include "sample_names.h"\n{outside}void sample(void) {{\n{place(0)}{inside}}}\n'


def main() -> int:
    count = failures = 0
    for page in sys.argv[1:]:
        text = Path(page).read_text()
        for fence in FENCE.finditer(text):
            language, line = fence[2], text.count("\n", 0, fence.start(3)) + 1
            if language in COMPILERS:
                count += 1
                failures += bool(subprocess.run(COMPILERS[language] + FLAGS, text=True,
                                                input=as_program(fence[3], page, line)).returncode)
            elif language not in NOT_CODE:
                print(f"{page}:{line - 1}: mark this block as one of:", *COMPILERS, *NOT_CODE)
                failures += 1
    print(f"{count} samples, {failures} failures")
    if failures:
        print("A name that a fragment takes for granted belongs in .ci/sample_names.h.")
    return bool(failures) or not count


if __name__ == "__main__":
    sys.exit(main())
