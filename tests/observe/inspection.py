#!/usr/bin/env python3
"""inspection.py RINGQ SANITIZED_RINGQ STUCK STUCK_FRAMED STRIPPED: try `ringq dump` and `top`."""

import fcntl
import json
import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from contextlib import contextmanager
from pathlib import Path

RINGQ, SANITIZED, STUCK, STUCK_FRAMED, STRIPPED = sys.argv[1:6]
MAGIC = b"ringq root\xa7\x1d\xc3\x5e\x91\0"
HAS_GUARD_REGIONS = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 13)
ODD = '"odd"\\x0a\\x1b[2J\\xff'
STATES = {"sale": "suspended", "delivery": "suspended", "receipt": "suspended", ODD: "suspended",
          "payment": "blocked", "watch": "blocked", "a.csv": "blocked", "route": "computing",
          "tick": "blocked", "complaint": "suspended", "late": "suspended", "early": "suspended"}


def run(*command, check=True):
    return subprocess.run([str(word) for word in command], capture_output=True, check=check,
                          encoding="utf-8", timeout=120)


def dump(*arguments):
    return json.loads(run(RINGQ, "dump", "--json", *arguments).stdout)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def by_name(report):
    return {task["name"]: task for task in report["tasks"]}


def functions(task):
    return [frame.split()[1] for frame in task["backtrace"]]


def idle_groups(report):
    return sorted((task for task in report["tasks"] if task["queue"] == "connections"),
                  key=lambda task: task["count"])


def settled_report(pid, idle):
    result = run(RINGQ, "dump", "--json", pid, check=False)
    if result.returncode:
        return None
    report = json.loads(result.stdout)
    tasks = by_name(report)
    return (all(tasks.get(name, {}).get("state") == state for name, state in STATES.items())
            and tasks["sale"]["deadlocked"] and tasks["delivery"]["deadlocked"]
            and tasks["late"]["overdue"]
            and any(t["queue"] == "checkout" and t["state"] == "suspended" for t in tasks.values())
            and sum(t["count"] for t in idle_groups(report) if t["state"] == "suspended") == idle
            and report)


def are_blocked_again(pid, report):
    """A thread that a dump has stopped counts as running until it gets back into its call."""
    return all(Path(f"/proc/{pid}/task/{task['tid']}/syscall").read_text()[0].isdigit()
               for task in report["tasks"] if task["state"] == "blocked")


def counts(process):
    """How often its loop has gone round, and how often its epoll_wait() was interrupted."""
    process.stdin.write(b"?")
    return [int(word) for word in process.stdout.readline().split()]


def segments(core):
    """The type, the offset, the address and the size of each."""
    with open(core, "rb") as file:
        start, count = struct.unpack_from("<32xQ16xH", file.read(64))
        file.seek(start)
        return list(struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count)))


class Inspection(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    @contextmanager
    def stuck(self, program=STUCK, idle=10, prefix=()):
        with subprocess.Popen([*prefix, program, str(idle)], cwd=self.folder, bufsize=0,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as process:
            try:
                counts(process)
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
                process.target = int(children.read_text()) if prefix else process.pid
                report = wait_until(lambda: settled_report(process.target, idle))
                wait_until(lambda: are_blocked_again(process.target, report))
                yield process
            finally:
                process.kill()

    def crash(self, process, order=None):
        """Have the kernel write its core."""
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n" or not most:
            self.skipTest("this machine writes no core to a process's own folder")
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (most, most))
        if order:
            process.stdin.write(order)
        else:
            process.send_signal(signal.SIGABRT)
        process.wait()
        [core] = self.folder.glob("core*")
        return core.rename(self.folder / "crashed")

    def check_frames(self, task, inner, outer):
        names = functions(task)
        self.assertIn(inner, names)
        self.assertIn(outer, names[names.index(inner):])

    def check_states(self, report):
        tasks = by_name(report)
        self.assertEqual({name: tasks[name]["state"] for name in STATES}, STATES)
        self.assertEqual({name for name in tasks if tasks[name]["deadlocked"]},
                         {"sale", "delivery"})
        for waiter, holder in ("sale", "delivery"), ("delivery", "sale"), ("receipt", "payment"):
            self.assertEqual(tasks[waiter]["holder_id"], tasks[holder]["id"])
        self.assertIn("one of the program's own threads", tasks[ODD]["obstacle"])
        self.assertIn('task "refund" of queue "bank", which is not', tasks["complaint"]["obstacle"])
        self.assertEqual((tasks["late"]["overdue"], tasks["early"]["overdue"]), (True, False))
        self.assertEqual(tasks["payment"]["waits_for"], "read")
        self.assertEqual({name for name in STATES if "tid" in tasks[name]},
                         {name for name in STATES if STATES[name] != "suspended"})
        queues = {queue["name"]: (queue["kind"], queue["running"], queue["waiting"])
                  for queue in report["queues"]}
        self.assertEqual([queues[name] for name in ("bank", "import", "checkout")],
                         [("queue", 1, 12), ("batch", 1, 4), ("dispatcher", 1, 0)])

    def check_report(self, report, idle=10):
        self.check_states(report)
        tasks = by_name(report)
        self.check_frames(tasks["sale"], "take_stock", "sell")
        self.check_frames(tasks["delivery"], "take_ledger", "restock")
        self.check_frames(tasks["payment"], "ask_the_bank", "pay")
        self.check_frames(tasks["route"], "plan_route", "deliver")
        self.check_frames(tasks["a.csv"], "ask_the_bank", "import_file")
        self.assertEqual([tasks[name]["function"] for name in ("a.csv", "tick")],
                         ["import_file", "pay"])
        [step] = (task for task in report["tasks"] if task["queue"] == "checkout")
        self.check_frames(step, "await_request", "charge_card")
        few, many = idle_groups(report)
        self.assertEqual((few["count"], many["count"]), (3, idle - 3))
        self.check_frames(few, "shop::await_upgrade()", "serve")
        self.check_frames(many, "await_request", "serve")

    def check_refusal(self, arguments, words, prefix=()):
        result = run(*prefix, RINGQ, *arguments, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn(words, result.stderr)

    def check_goes_on(self, process):
        spins = counts(process)[0]
        wait_until(lambda: counts(process)[0] > spins)

    def test_a_process_and_its_core_show_what_is_stuck_and_where(self):
        for program in STUCK, STUCK_FRAMED:
            with self.subTest(program), self.stuck(program) as process:
                self.check_report(dump(process.pid))
                self.check_goes_on(process)
                self.check_report(dump("--core", self.crash(process)))

    def test_a_core_begins_with_the_task_that_crashed(self):
        with self.stuck() as process:
            first = dump("--core", self.crash(process, b"c"))["tasks"][0]
        self.assertEqual(first["function"], "crash")
        self.assertIn("Segmentation fault", first["obstacle"])

    def test_a_core_shows_the_frames_of_a_stack_that_overflowed(self):
        for order in b"o", b"f":
            with self.subTest(order), self.stuck() as process:
                first = dump("--core", self.crash(process, order))["tasks"][0]
                self.assertEqual(functions(first)[:3], ["descend"] * 3)

    def test_a_process_whose_main_thread_has_ended_is_read(self):
        with self.stuck() as process:
            process.stdin.write(b"m")
            wait_until(lambda: "Z (zombie)" in Path(f"/proc/{process.pid}/status").read_text())
            self.check_report(dump(process.pid))

    def test_top_goes_on_when_the_main_thread_ends(self):
        with self.stuck() as process, subprocess.Popen(
                [RINGQ, "top", "--batch", "--interval", "0.01", str(process.pid)],
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as top:
            try:
                top.stdout.readline()
                process.stdin.write(b"m")
                wait_until(lambda: "Z (zombie)" in Path(f"/proc/{process.pid}/status").read_text())
                # This is more than it can have written, or have surveyed, by now.
                size = fcntl.fcntl(top.stdout, fcntl.F_GETPIPE_SZ) + (32 << 10)
                self.assertEqual(len(top.stdout.read(size)), size)
            finally:
                top.kill()

    def test_a_task_is_shown_in_its_own_queue_while_queues_come_and_go(self):
        with self.stuck() as process:
            process.stdin.write(b"q")
            pairs = set()

            def look():
                pairs.update((task["name"], task["queue"]) for task in dump(process.pid)["tasks"]
                             if task["name"] in ("odd", "even"))
                return len(pairs) >= 2

            wait_until(look)
            for _ in range(60):
                look()
        self.assertEqual(pairs, {("odd", "odd"), ("even", "even")})

    def test_a_fiber_whose_stack_is_being_trimmed_is_shown_like_any_other(self):
        with self.stuck() as process:
            process.stdin.write(b"t")
            process.stdout.readline()
            task = by_name(dump(process.pid))["trimmed"]
        self.assertEqual(task["state"], "suspended")
        self.check_frames(task, "await_request", "await_trimming")

    def test_a_core_from_gdb_shows_what_it_has_and_names_what_it_lacks(self):
        with self.stuck() as process:
            run("gcore", "-o", self.folder / "core", process.pid)
        result = run(RINGQ, "dump", "--json", "--core", self.folder / f"core.{process.pid}",
                     check=not HAS_GUARD_REGIONS)
        report = json.loads(result.stdout)
        self.check_frames(by_name(report)["payment"], "ask_the_bank", "pay")
        self.check_frames(by_name(report)["route"], "plan_route", "deliver")
        if result.returncode:
            self.assertIn("gcore cannot copy fibers' stacks", result.stderr)
        else:
            self.check_report(report)

    def test_the_text_names_the_holder_and_keeps_names_text(self):
        with self.stuck() as process:
            text = run(RINGQ, "dump", process.pid).stdout
        self.assertRegex(text, r'task "sale".* on a fiber .*\n +it is part of a deadlock\n'
                               r' +the lock at 0x\w+ is held by task "delivery"')
        self.assertRegex(text, r'task "late".*\n +it is overdue\n')
        self.assertIn("7 tasks like this one", text)
        self.assertIn(r'task "\"odd\"\x0a\x1b[2J\xff"', text)

    def test_neither_command_interrupts_a_blocked_call_that_it_can_see_through(self):
        with self.stuck() as process:
            before = counts(process)[1]
            self.assertIn("watch_events", functions(by_name(dump(process.pid))["watch"]))
            run(RINGQ, "top", "--count", 2, "--interval", 0.05, process.pid)
            self.assertEqual(counts(process)[1], before)

    def test_a_stripped_program_with_the_library_inside_shows_all_but_names(self):
        with self.stuck(STRIPPED) as process:
            self.check_states(dump(process.pid))
            self.check_states(dump("--core", self.crash(process)))

    def test_a_replaced_program_keeps_its_names(self):
        program = self.folder / "program"
        shutil.copy(STUCK, program)
        with self.stuck(program) as process:
            program.unlink()
            shutil.copy(STUCK_FRAMED, program)
            self.check_report(dump(process.pid))
            core = self.crash(process)
        self.check_refusal(["dump", "--core", core], "is not the file that the process had mapped")

    def test_a_file_that_an_unwinder_has_mapped_again_keeps_its_names(self):
        with self.stuck() as process:
            process.stdin.write(b"u")
            process.stdout.readline()
            self.check_report(dump(process.pid))
            self.check_report(dump("--core", self.crash(process)))

    def test_a_process_in_a_container_is_read_from_outside(self):
        unshare = ["unshare", "--pid", "--fork", "--kill-child"]
        if run(*unshare, "true", check=False).returncode:
            self.skipTest("this user may not make a PID namespace")
        with self.stuck(prefix=unshare) as process:
            self.check_report(dump(process.target))

    def test_a_stopped_process_is_read_and_stays_stopped(self):
        with self.stuck() as process:
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            route = by_name(dump(process.pid))["route"]
            self.check_frames(route, "plan_route", "deliver")
            self.assertEqual(route["state"], "computing")
            status = Path(f"/proc/{process.pid}/status")
            wait_until(lambda: "T (stopped)" in status.read_text())
            process.send_signal(signal.SIGCONT)
            self.check_goes_on(process)

    def test_the_target_goes_on_if_the_command_is_killed_while_it_holds_a_thread(self):
        with self.stuck() as process:
            # The first two calls stop the thread, and the third would read its registers.
            result = run("strace", "-f", "-e", "trace=ptrace", "-e",
                         "inject=ptrace:signal=KILL:when=3", RINGQ, "dump", process.pid,
                         check=False)
            self.assertRegex(result.stderr, r"(?s)PTRACE_INTERRUPT.*killed by SIGKILL")
            self.assertNotIn("PTRACE_DETACH", result.stderr)
            self.check_goes_on(process)

    def test_a_crowd_takes_a_few_lines(self):
        # Without guard regions, the kernel's limit on mappings allows about 30,000 stacks.
        idle = 100000 if HAS_GUARD_REGIONS else 15000
        with self.stuck(idle=idle) as process:
            began = time.monotonic()
            report = dump(process.pid)
            print(f"\nA dump of {idle} fibers took {time.monotonic() - began:.2f} s.",
                  file=sys.stderr)
        self.check_report(report, idle)

    def test_what_cannot_be_read_is_refused_with_the_cause(self):
        self.check_refusal(["dump", os.getpid()], "it does not use ringq")
        self.check_refusal(["top", 2 ** 31 - 1], "No such process")
        self.check_refusal(["dump", "--core", RINGQ], "it is not a core dump")
        self.check_refusal(["dump", "--core", self.folder / "absent"], "No such file")
        os.mkfifo(self.folder / "pipe")
        self.check_refusal(["dump", "--core", self.folder / "pipe"], "not a regular file")
        for arguments in ["dump"], ["dump", "x"], ["top", "--sort", "x", 1], ["top", "--json", 1]:
            self.assertEqual(run(RINGQ, *arguments, check=False).returncode, 2)

    def test_missing_rights_are_named(self):
        if os.geteuid():
            self.skipTest("only root can start a process that has more rights than its reader")
        with self.stuck() as process:
            self.check_refusal(["dump", process.pid], "a debugger's rights",
                               ["setpriv", "--bounding-set=-all", "--inh-caps=-all"])

    def test_a_core_of_another_version_or_cut_short_says_so(self):
        with self.stuck() as process:
            core = self.crash(process)
        with open(core, "r+b") as file:
            for _, offset, address, size in segments(core):
                data = os.pread(file.fileno(), size, offset) if size < 1 << 20 else b""
                for found in re.finditer(re.escape(MAGIC), data):
                    if data[found.end():][:8] == struct.pack("<Q", address + found.start()):
                        file.seek(offset + found.end() + 8)
                        file.write(b"9.9\x1b".ljust(40, b"\0"))
        self.check_refusal(["dump", "--core", core], "ringq 9.9\\x1b whose layout")
        for size in core.stat().st_size // 2, 4096, 100:
            os.truncate(core, size)
            self.check_refusal(["dump", "--core", core], "truncated")

    def test_a_damaged_core_never_crashes_or_hangs_the_reader(self):
        with self.stuck() as process:
            core = self.crash(process)
        # Damage only what the command reads: nearly all the rest is unused stack.
        calls = run("strace", "-s0", "-e", "trace=pread64", "-P", core, RINGQ, "dump", "--core",
                    core).stderr
        reads = [(int(at), int(size)) for size, at in re.findall(r", (\d+), (\d+)\) +=", calls)]
        self.assertGreater(len(reads), 100)
        seed = int(os.environ.get("RINGQ_TEST_SEED", 2027))
        generator, outcomes = random.Random(seed), set()
        with open(core, "r+b") as file:
            def some_word():
                at, size = generator.choice(reads)
                return at + generator.randrange(min(size, generator.choice([64, 512, size]))) & ~7

            for turn in range(int(os.environ.get("RINGQ_FUZZ_RUNS", 150))):
                saved = {at: os.pread(file.fileno(), 8, at)
                         for at in (some_word() for _ in range(generator.choice([3, 30, 300])))}
                for at, old in saved.items():
                    flipped = int.from_bytes(old, "little") ^ 1 << generator.randrange(64)
                    os.pwrite(file.fileno(), generator.choice([
                        bytes(8), b"\xff" * 8, generator.randbytes(8), struct.pack("<Q", flipped),
                        os.pread(file.fileno(), 8, some_word())]), at)
                result = run("env", "ASAN_OPTIONS=exitcode=99", "UBSAN_OPTIONS=exitcode=99",
                             SANITIZED, "dump", "--json", "--core", core, check=False)
                self.assertIn(result.returncode, (0, 1), (seed, turn, result.stderr))
                self.assertTrue(result.stderr or not result.returncode, (seed, turn))
                self.assertNotIn("\x1b", result.stdout + result.stderr)
                if result.stdout:
                    json.loads(result.stdout)
                outcomes.add(result.returncode)
                for at, old in saved.items():
                    os.pwrite(file.fileno(), old, at)
        self.assertEqual(outcomes, {0, 1})

    def test_top_in_batch_mode_sorts_and_makes_no_ptrace_call(self):
        with self.stuck() as process:
            result = run("strace", "-f", "-e", "trace=ptrace", RINGQ, "top", "--batch", "--count",
                         2, "--interval", 0.2, "--sort", "depth", process.pid)
            # In any one interval, the task that computes may be given no CPU.
            one_view = RINGQ, "top", "--batch", "--count", 1, "--interval", 0.2, process.pid
            wait_until(lambda: re.search(r"\nutility .* [1-9]\d*% +\d+\n", run(*one_view).stdout))
        self.assertNotIn("ptrace(", result.stderr)
        self.assertEqual(len(re.findall(r"\nQUEUE .*\nbank +0 +1 +12 .*\nimport +0 +1 +4 ",
                                        result.stdout)), 2)
        self.assertRegex(result.stdout, r"\npayment +\S+ bank +blocked: read +pay\n")
        self.assertRegex(result.stdout, r"\nsale +\S+ shop +!deadlocked: a mutex +sell\n")
        self.assertNotIn("\x1b", result.stdout)

    def test_top_in_a_terminal_sorts_shows_a_stack_and_sees_the_end(self):
        def tmux(*arguments):
            return run("tmux", "-u", "-f", "/dev/null", "-S", self.folder / "tmux", *arguments)

        def shown(pattern):
            return wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p").stdout))

        with self.stuck() as process:
            top = f"{RINGQ} top --interval 0.1 {process.pid}; echo status $?"
            tmux("new-session", "-d", "-x", 100, "-y", 50, f"{top}; {top}; cat")
            self.addCleanup(tmux, "kill-server")
            shown(r"(?s)sorted by RATE.*\nsale .*deadlocked")
            tmux("send-keys", "Right")
            shown(r"(?s)sorted by RUNNING.*\nQUEUE [^\n]*\nconnections ")
            tmux("send-keys", "Right")
            shown(r"(?s)sorted by DEPTH.*\nQUEUE [^\n]*\nbank ")

            rows = shown(r"(?s)\nTASK [^\n]*\n(.*)")[1].splitlines()
            tmux("send-keys", *["Down"] * [row.split(" ")[0] for row in rows].index("sale"),
                 "Enter")
            shown(r'(?s)task "sale".* take_stock .* sell ')
            tmux("send-keys", "x")
            tmux("resize-window", "-x", 30, "-y", 5)
            shown(r"(?s)^process .*\nleft, right")
            tmux("resize-window", "-x", 100, "-y", 50)
            tmux("send-keys", "q")
            shown("sorted by RATE")
        shown(r"status 0\n.*has ended\nstatus 1")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
