#!/usr/bin/env python3
"""formats.py SUBJECT LIBRARY SYSTEMD_EXAMPLE: check what ringq writes for other programs."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

SUBJECT, LIBRARY, SYSTEMD_EXAMPLE = sys.argv[1:4]
AWKWARD = '%s"\\\\x0a\\xff café'
COMMON = {"ph": str, "name": str, "pid": int}
TIMED = COMMON | {"cat": str, "tid": int, "ts": Decimal, "args": dict}


def run(*command, stdin=None, check=True, **settings):
    return subprocess.run(command, input=stdin, env=os.environ | settings, check=check,
                          stdout=subprocess.PIPE, encoding="utf-8", timeout=120).stdout


def no_duplicates(pairs):
    assert len(dict(pairs)) == len(pairs), pairs
    return dict(pairs)


class Formats(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "trace.json"

    def trace(self, *arguments):
        run(SUBJECT, *arguments, RINGQ_TRACE=str(self.file))
        trace = json.loads(self.file.read_text(encoding="utf-8"), parse_float=Decimal,
                           object_pairs_hook=no_duplicates)
        tasks = [event for event in trace["traceEvents"] if event.get("cat") == "task"]
        return trace, tasks

    def check_fields(self, event):
        required = {"M": COMMON | {"args": dict}, "X": TIMED | {"dur": (int, Decimal)},
                    "i": TIMED | {"s": str}}[event["ph"]]
        for field, kind in required.items():
            self.assertIsInstance(({"args": {}} | event)[field], kind, event)

    def test_the_trace_follows_the_trace_event_format(self):
        trace, tasks = self.trace()
        events = trace["traceEvents"]
        for event in events:
            self.check_fields(event)
        causes = no_duplicates([(e["bind_id"], e) for e in events if e.get("flow_out")])
        self.assertEqual(sorted(causes), sorted(task["bind_id"] for task in tasks))
        names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
        ends = defaultdict(int)
        for task in sorted(tasks, key=lambda task: task["ts"]):
            self.assertTrue(task["flow_in"])
            self.assertLessEqual(causes[task["bind_id"]]["ts"], task["ts"])
            self.assertRegex(names[task["tid"]], r"^rq-(default|utility)-\d+$")
            self.assertLessEqual(ends[task["tid"]], task["ts"])
            ends[task["tid"]] = task["ts"] + task["dur"]

        self.assertEqual(Counter(task["name"] for task in tasks),
                         {"do_nothing": 10, AWKWARD: 1, "thread": 3, "fiber": 3, "hold_blocked": 1})
        self.assertEqual(Counter(cause["name"] for cause in causes.values()),
                         {"submit": 14, "suspend": 4})
        self.assertEqual(Counter(task["args"].get("suspended_on") for task in tasks),
                         {None: 14, "a semaphore": 4})
        self.assertEqual([task["name"] for task in tasks if task["args"].get("unfinished")],
                         ["hold_blocked"])
        [overrun] = [event for event in events if event["name"] == "overrun"]
        [slow] = [task for task in tasks if task["name"] == AWKWARD]
        self.assertEqual((overrun["tid"], overrun["args"]["queue"]), (slow["tid"], AWKWARD))
        # The watchdog may begin to time a task before the trace has read the clock for it.
        earliest_start = max(t["ts"] + t["dur"] for t in tasks if t["name"] == "do_nothing")
        self.assertLessEqual(earliest_start + 5000, overrun["ts"])
        self.assertLessEqual(overrun["ts"], slow["ts"] + slow["dur"])
        self.assertEqual(trace["otherData"]["lost_events"], 0)

    def test_a_spawned_task_shows_in_its_joiners_place(self):
        tasks = sorted(self.trace("spawn")[1], key=lambda task: task["ts"])
        self.assertEqual([(task["name"], task["args"].get("suspended_on"), "flow_in" in task)
                          for task in tasks],
                         [("parent", "its children", False),
                          ("wait_twice", "a semaphore", False),
                          ("wait_twice", "a semaphore", True),
                          ("wait_twice", None, True), ("parent", None, True)])

    def test_a_full_trace_keeps_the_latest_and_counts_the_rest(self):
        trace, tasks = self.trace("flood", "120000")
        self.assertGreater(trace["otherData"]["lost_events"], 0)
        self.assertEqual(len(tasks) + trace["otherData"]["lost_events"], 120001)
        self.assertIn("last", {task["name"] for task in tasks})

    def test_a_trace_can_be_written_early_and_a_child_leaves_it_alone(self):
        self.assertEqual([task["name"] for task in self.trace("flush")[1]], ["do_nothing"])

    def test_a_trace_that_cannot_be_written_fails_the_first_queue(self):
        output = run(SUBJECT, check=False, RINGQ_TRACE=str(self.folder / "missing" / "trace"))
        self.assertRegex(output, "RINGQ_TRACE.*missing.*No such file")

    def test_promtool_accepts_the_metrics(self):
        metrics = run(SUBJECT)
        self.assertIn('ringq_class_run_seconds_count{class="default"} 12\n', metrics)
        self.assertIn('ringq_class_overruns_total{class="default"} 1\n', metrics)
        run("promtool", "check", "metrics", stdin=metrics)

    def test_the_library_has_its_probes(self):
        notes = re.findall(r"Provider: ringq\s+Name: (\w+)\n.*\n\s+Arguments: (.*)",
                           run("readelf", "--notes", LIBRARY))
        self.assertEqual({(name, arguments.count("@")) for name, arguments in notes},
                         {("submit", 3), ("start", 3), ("finish", 1), ("overrun", 4)})

    def test_a_set_id_program_ignores_the_environment(self):
        if os.geteuid() or os.statvfs(self.folder).f_flag & os.ST_NOSUID or \
                "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
            self.skipTest("it takes root, and set-id bits that count")
        settings = {"RINGQ_TRACE": str(self.file), "RINGQ_WATCHDOG": "1s"}
        program = shutil.copy(SUBJECT, self.folder)
        self.assertEqual(run(program, "settings", **settings), "changed\n")
        self.file.unlink()
        os.chown(program, -1, 65534)  # as another user it might not reach the library
        os.chmod(program, 0o2750)
        self.assertEqual(run(program, "settings", RINGQ_BACKEND="bad", **settings), "default\n")
        self.assertFalse(self.file.exists())

    def test_the_systemd_example_pings_only_while_no_task_is_overdue(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(self.folder / "notify"))
        manager.settimeout(60)
        settings = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "100000"}
        with subprocess.Popen([SYSTEMD_EXAMPLE], env=os.environ | settings,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as example:
            told = []
            while told[-1:] != ["STOPPING"]:
                told.append(manager.recv(256).decode().partition("=")[0])
        self.assertEqual(example.returncode, 0)
        self.assertRegex(" ".join(told), "^READY( WATCHDOG)+( STATUS)+( WATCHDOG)+ STOPPING$")


unittest.main(argv=sys.argv[:1], verbosity=2)
