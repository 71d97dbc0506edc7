"""vm.py BUILD_DIR KERNEL [NAME...]: run meson's tests in a qemu guest, and judge the results."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from count_cases import Case, print_totals, program_cases

USERS = ("root", "delegate")
NEVER_SKIPS = ["priority", "host"]  # the suite and the program that the guest is there for
UNLIMITED_SECONDS = 1200  # for a test that has no timeout
SPARE_SECONDS = 120  # of silence, beyond the longest test's limit
RESULTS = {0: "OK", 77: "SKIP"}
RESULT = re.compile(r"^@@ result (\w+) (\d+) (\d+) (\d+)\n(.*?)(?=^@@ |\Z)", re.M | re.S)


class Test(NamedTuple):
    name: str
    suites: list[str]
    command: list[str]
    environment: dict[str, str]
    directory: str
    timeout: int
    is_parallel: bool
    files: set[Path]


def introspect(build_dir: Path, what: str) -> Any:
    return json.loads((build_dir / "meson-info" / f"intro-{what}.json").read_text())


def list_tests(build_dir: Path) -> list[Test]:
    outputs = {target["id"]: target["filename"] for target in introspect(build_dir, "targets")}
    tests = []
    for test in introspect(build_dir, "tests"):
        suites = [suite.partition(":")[2] for suite in test["suite"] if ":" in suite]
        directory = test["workdir"] or str(build_dir)
        words = [*test["cmd"], *test["env"].values()]
        words += [name for target in test["depends"] for name in outputs.get(target, [])]
        paths = (os.path.normpath(os.path.join(directory, word)) for word in words)
        tests.append(Test("/".join([*suites[:1], test["name"]]), suites, test["cmd"], test["env"],
                          directory, test["timeout"], test["is_parallel"],
                          {Path(path) for path in paths if os.path.isfile(path)}))
    return tests


def is_selected(test: Test, names: list[str]) -> bool:
    return not names or not {test.name, *test.name.split("/"), *test.suites}.isdisjoint(names)


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def runs_in_guest(test: Test, build_dir: Path) -> bool:
    """The guest has no interpreters and no tools, only what was built."""
    program = Path(test.command[0])
    return program.is_relative_to(build_dir) and is_elf(program)


def copy_with_libraries(files: set[Path], image: Path) -> None:
    listing = subprocess.run(["ldd", *filter(is_elf, files)], text=True, capture_output=True).stdout
    libraries = {Path(name) for name in re.findall(r"(?:=> |\t)(/.*) \(0x", listing)}
    # pthread_exit() loads libgcc_s by name.
    libraries |= {path.with_name("libgcc_s.so.1") for path in libraries if path.name == "libc.so.6"}
    for path in files | libraries:
        copy = image / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        copy.chmod(0o755)


def time_limit(test: Test) -> int:
    return test.timeout * 2 if test.timeout > 0 else UNLIMITED_SECONDS


def job_script(number: int, test: Test) -> str:
    passed_on = {name: os.environ[name] for name in ("RINGQ_TEST_ONLY", "RINGQ_TEST_SEED")
                 if name in os.environ}
    settings = [f"{name}={value}" for name, value in (test.environment | passed_on).items()]
    limit = time_limit(test)
    command = shlex.join(["timeout", "-s", "KILL", str(limit), "env", *settings, *test.command])
    return (f"cd {shlex.quote(test.directory)}; started=$(date +%s)\n"
            f'echo "@@ began {test.name} at $(cut -d " " -f 1 /proc/uptime)"\n'
            f'{command} >"$RESULTS/{number}.output" 2>&1 </dev/null\n'
            f'echo $? $(($(date +%s) - started)) >"$RESULTS/{number}.status"\n'
            f'echo "@@ ran {test.name}: $(cat "$RESULTS/{number}.status")"\n')


def make_initramfs(tests: list[Test], work_dir: Path) -> Path:
    image = work_dir / "image"
    shutil.rmtree(image, ignore_errors=True)
    os.umask(0o022)
    for name in ("bin", "proc", "sys", "dev", "tmp", "jobs/together", "jobs/alone"):
        (image / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", image / "bin")
    shutil.copy(Path(__file__).with_name("vm_init.sh"), image / "init")
    (image / "init").chmod(0o755)
    copy_with_libraries({path for test in tests for path in test.files}, image)
    for number, test in enumerate(tests):
        (image / test.directory.lstrip("/")).mkdir(parents=True, exist_ok=True)
        folder = image / "jobs" / ("together" if test.is_parallel else "alone")
        (folder / f"{number:04}").write_text(job_script(number, test))
    archive = work_dir / "initramfs.cpio"
    with archive.open("wb") as output:
        subprocess.run("find . | cpio --quiet -o -H newc -R 0:0", shell=True, cwd=image,
                       stdout=output, check=True)
    shutil.rmtree(image)
    return archive


def wait_while_it_prints(guest: subprocess.Popen[bytes], log: Path, patience: int) -> None:
    """The guest prints as each test begins and ends, so only a frozen one stays silent for long."""
    size, silent_seconds = 0, 0
    while guest.poll() is None and silent_seconds < patience:
        time.sleep(1)
        size_before, size = size, log.stat().st_size
        silent_seconds = silent_seconds + 1 if size == size_before else 0


def boot(kernel: Path, initramfs: Path, work_dir: Path, patience: int) -> str:
    """Return what the guest printed. qemu's exit status says nothing about the tests."""
    log = work_dir / "output.log"
    log.write_text("")
    guest = subprocess.Popen(
        ["qemu-system-x86_64", "-accel", "tcg",
         "-cpu", "max", "-smp", "2", "-m", "3072", "-nic", "none", "-nodefaults", "-no-reboot",
         "-display", "none", "-kernel", kernel, "-initrd", initramfs,
         "-append", "console=ttyS0 quiet panic=-1 mitigations=off",
         "-serial", "file:console.log", "-serial", "file:output.log"],
        cwd=work_dir, stdin=subprocess.DEVNULL)
    try:
        wait_while_it_prints(guest, log, patience)
    finally:
        guest.kill()
        guest.wait()
    return log.read_text(errors="replace")


def judge(test: Test, status: int, output: str) -> list[Case]:
    cases = program_cases(RESULTS.get(status, "FAIL"), status, output)
    if not is_selected(test, NEVER_SKIPS):
        return cases
    return [Case("failed", case.name, f"it may not skip here: {case.reason}")
            if case.outcome == "skipped" else case for case in cases]


def report(tests: list[Test], log: str) -> Counter[str]:
    results = {(user, int(number)): (int(status), seconds, output)
               for user, number, status, seconds, output in RESULT.findall(log)}
    counts: Counter[str] = Counter()
    for user in USERS:
        for number, test in enumerate(tests):
            status, seconds, output = results.get((user, number), (-1, "?", "It gave no result.\n"))
            cases = judge(test, status, output)
            outcomes = Counter(case.outcome for case in cases)
            counts += outcomes
            print(f"{user:9}{test.name:36}{outcomes['passed']:4} passed in {seconds} s")
            if outcomes["failed"]:
                print(output)
            for case in cases:
                if case.outcome != "passed":
                    print(f"  {case.outcome.upper()}: {case.name}: {case.reason}")
    return counts


def main(build_dir: Path, kernel: Path, names: list[str]) -> int:
    os.environ.pop("RINGQ_TEST_NO_SKIP", None)  # the user and the old kernel lack things by design
    tests = []
    for test in list_tests(build_dir):
        if is_selected(test, names) and runs_in_guest(test, build_dir):
            tests.append(test)
        elif is_selected(test, names):
            print(f"Left to scripts/test, because it needs the host's tools: {test.name}")
    if not tests:
        print(f"No test program or suite has such a name: {' '.join(names)}", file=sys.stderr)
        return 2

    work_dir = build_dir / "vm"
    print(f"Running {len(tests)} test programs twice on {kernel.name}", flush=True)
    patience = max(map(time_limit, tests)) + SPARE_SECONDS
    log = boot(kernel, make_initramfs(tests, work_dir), work_dir, patience)
    counts = report(tests, log)
    has_ended = "\n@@ end\n" in log
    if not has_ended:
        print(f"The guest did not finish. See output.log and console.log in {work_dir}")
        print(*log.splitlines()[-6:], sep="\n")
    print_totals(counts)
    return 0 if has_ended and counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
