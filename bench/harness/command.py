"""What scripts/bench and scripts/profile both do."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NoReturn

from .builds import BuildError, Unavailable, in_tree
from .json_file import BadFile
from .rows import NETWORK, Row
from .runner import RunFailed, RunSkipped


def build_helpers(rows: Iterable[Row], build_dir: Path) -> None:
    if any(row in NETWORK for row in rows):
        in_tree("echo-client")(build_dir)  # every server runs it


def run_main(name: str, main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except (BadFile, BuildError, OSError, RunFailed, RunSkipped, Unavailable) as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
