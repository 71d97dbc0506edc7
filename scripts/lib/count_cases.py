"""Count the cmocka cases in meson's testlog.json, and list failures and skips.

The exit status is 1 if any case failed or none ran.
"""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TAGGED_LINE = re.compile(r"\[ +([A-Z]+) +\] (.*)")
OUTCOMES = {"OK": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}


class Case(NamedTuple):
    outcome: str
    name: str
    reason: str = ""


def printed_cases(output: str) -> Iterator[Case]:
    """Yield each case that began; one that never ended has failed."""
    running = reason = ""
    for tag, text in TAGGED_LINE.findall(output):
        if tag == "RUN":
            if running:
                yield Case("failed", running, "it did not finish")
            running, reason = text, ""
        elif tag == "SKIPPING":
            reason = text
        elif tag in OUTCOMES and text == running:
            yield Case(OUTCOMES[tag], running, reason)
            running = ""
    if running:
        yield Case("failed", running, "it did not finish")


def program_cases(result: str, status: int, output: str) -> list[Case]:
    """A program's cases, and one more if they do not explain how it ended."""
    cases = list(printed_cases(output))
    outcomes = {case.outcome for case in cases}
    if result == "OK":
        if "[==========]" not in output:  # it does not use cmocka
            cases.append(Case("passed", "the program"))
    elif result == "SKIP":
        if "skipped" not in outcomes:
            forbidden = os.environ.get("RINGQ_TEST_NO_SKIP") == "1"
            reason = output.strip().rpartition("\n")[2] or "it gave no reason"
            cases.append(Case("failed" if forbidden else "skipped", "the program", reason))
    elif "failed" not in outcomes:
        cases.append(Case("failed", "the program", f"{result}, exit status {status}"))
    return cases


def print_totals(counts: Counter[str]) -> None:
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")


def main(log: Path) -> int:
    counts: Counter[str] = Counter()
    for line in log.read_bytes().splitlines() if log.exists() else []:
        program = json.loads(line)
        for case in program_cases(program["result"], program["returncode"], program["stdout"]):
            counts[case.outcome] += 1
            if case.outcome != "passed":
                parts = (case.outcome.upper(), program["name"], case.name, case.reason)
                print(": ".join(part for part in parts if part))
    print_totals(counts)
    return 1 if counts["failed"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
