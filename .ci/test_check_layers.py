"""Shows that check_layers.py passes a small sound project, and fails it for each broken rule."""
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from check_layers import check

SOUND = {
    "docs/design.md": """## Layers
| `src/ffrt/`, `src/tool/` | |
| `src/runtime/` | |
| `src/io/`, `src/sync/` | |
| `src/sched/task/` | |
| `src/sched/core/` | |
| `src/os/` (with `cgroup/`) | |
| `src/base/` | |
""",
    "include/ringq/api.h": "void rq_read(void);",
    "src/tool/main.c": "#include <ringq/api.h>\nint main(void) { rq_read(); }",
    "src/runtime/hooks.c": "const int rq_hooks = 1, rq_other = 2;",
    "src/io/read.c": '#include "sched/core/pool.h"\nvoid rq_read(void) {}',
    "src/sync/mutex.h": "",
    "src/sched/task/wait.h": '#include "sched/core/pool.h"',
    "src/sched/core/internal.h": "",
    "src/sched/core/pool.h": "",
    "src/sched/core/pool.c": '#include "pool.h"\n#include "internal.h"\n'
                             "extern const int rq_hooks;\nint rq_pool(void) { return rq_hooks; }",
    "src/os/proc.h": '#include "base/list.h"',
    "src/os/cgroup/groups.h": '#include "os/proc.h"',
    "src/base/list.h": "",
}


def faults_with(changes: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        files = SOUND | changes
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text + "\n")
        entries = [{"directory": name, "file": path, "output": path + ".o"}
                   for path in files if path.endswith(".c") and "unbuilt" not in path]
        for entry in entries:
            subprocess.run(["gcc", "-c", "-Iinclude", "-Isrc", entry["file"], "-o",
                            entry["output"]], cwd=root, check=True)
        (root / "compile_commands.json").write_text(json.dumps(entries))
        return "\n".join(check(root, root))


def call(caller: str, callee: str) -> str:
    return f"void {callee}(void);\nvoid {caller}(void) {{ {callee}(); }}"


class Rules(unittest.TestCase):
    def test_a_sound_project_passes(self) -> None:
        self.assertEqual(faults_with({}), "")

    def test_each_broken_rule_fails(self) -> None:
        for expected, changes in {
            "table: src/base/up.h includes": {"src/base/up.h": '#include "os/cgroup/groups.h"'},
            "table: src/sched/core/up.h": {"src/sched/core/up.h": '#include "sched/task/wait.h"'},
            "table: src/io/beside.h": {"src/io/beside.h": '#include "sync/mutex.h"'},
            "table: src/ffrt/face.h": {"src/ffrt/face.h": '#include "base/list.h"'},
            "table: include/ringq/leak.h": {"include/ringq/leak.h": '#include "base/list.h"'},
            "table: src/os/up.c uses rq_read": {"src/os/up.c": call("rq_up", "rq_read")},
            "table: src/os/up.c uses rq_other": {"src/os/up.c": call("rq_up", "rq_other")},
            "uses rq_hooks, of src/io/hooks.c": {"src/runtime/hooks.c": "",
                                                 "src/io/hooks.c": "const int rq_hooks = 1;"},
            "src/sched is not in the table": {"src/sched/stray.h": ""},
            "src/os/unbuilt.c has no object": {"src/os/unbuilt.c": ""},
            "cycle of 2 modules": {"src/os/proc.c": '#include "cgroup/groups.h"'},
            "cycle of 3 modules": {"src/tool/a.c": call("a", "b"), "src/tool/b.c": call("b", "c"),
                                   "src/tool/c.c": call("c", "a")},
            "src/io/peek.h reaches": {"src/io/peek.h": '#include "sched/core/internal.h"'},
            "src/io/read.c reaches": {"src/sched/core/pool.h": '#include "internal.h"'},
        }.items():
            with self.subTest(expected):
                self.assertIn(expected, faults_with(changes))


if __name__ == "__main__":
    unittest.main()
