"""Follows docs/tutorial.md as a reader would: builds the program after each step, and talks to it.

pkg-config must find ringq. A step's block replaces the functions that it defines again."""
import pwd
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/tutorial.md"
BLOCK = re.compile(r"^```(c|cpp)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FUNCTION = re.compile(r"^\w[^\n(;]*?(\w+)\([^\n]*\)\n\{\n.*?^\}\n", re.DOTALL | re.MULTILINE)


def after_step(program: str, block: str) -> str:
    """Each function goes where its namesake was, together with what the block has before it."""
    start = 0
    for new in FUNCTION.finditer(block):
        for old in FUNCTION.finditer(program):
            if old[1] == new[1]:
                program = program[:old.start()] + block[start:new.end()] + program[old.end():]
                start = new.end()
                break
    assert not block[start:].strip(), f"this replaces nothing: {block[start:]}"
    return program


def try_program(program: str, language: str, directory: Path) -> None:
    source, binary = directory / f"homes.{language}", directory / "homes"
    source.write_text(program)
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "ringq"], text=True)
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++17"]
    subprocess.run([*compiler, "-Wall", "-Wextra", "-Werror", source, "-o", binary, *flags.split()],
                   check=True)
    with subprocess.Popen([binary], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            port = int(server.stderr.readline().split()[1])
            with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
                client.sendall(b"root\n")
                reply = client.makefile().readline().strip()
            assert reply == (pwd.getpwnam("root").pw_dir if "getpwnam" in program
                             else "hello, root"), reply
            if "rq_timer_start" in program:
                assert any("1 answers" in line for line in server.stderr)
            server.terminate()
            assert (server.wait(60) == 0) == ("rq_shutdown" in program)
        finally:
            server.kill()


def main() -> int:
    program = ""
    blocks = BLOCK.findall(PAGE.read_text())
    with tempfile.TemporaryDirectory() as directory:
        for language, block in blocks:
            program = block if block.startswith("#include") else after_step(program, block)
            try_program(program, language, Path(directory))
    print(f"{len(blocks)} programs of the tutorial work")
    return len(blocks) < 2


if __name__ == "__main__":
    sys.exit(main())
