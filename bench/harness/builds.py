"""Recipes that install what a driver needs and build it."""

import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent

# What meson's default build gives ringq's own drivers.
C_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g", "-Wall", "-Wextra",
           "-pthread")


class BuildError(Exception):
    """A command failed."""


class Unavailable(Exception):
    """Something that a driver needs cannot be installed."""


@dataclass(frozen=True)
class Driver:
    path: Path
    version: str


Recipe = Callable[[Path], Driver]  # takes the build directory


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    result = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT, text=True, errors="replace")
    if result.returncode:
        raise BuildError(f"{command[0]} failed:\n{result.stdout.rstrip()}")
    return result.stdout.strip()


def need_packages(*packages: str, programs: tuple[str, ...]) -> None:
    script = 'source scripts/lib/packages.sh && need_packages "$@"'
    if subprocess.run(["bash", "-c", script, "-", *packages],
                      cwd=ROOT).returncode:
        raise Unavailable(f"cannot install {' '.join(packages)}")
    for program in programs:
        if not shutil.which(program):
            raise Unavailable(f"{program} is not on PATH")


def need_conda_package(package: str, build_dir: Path) -> tuple[Path, str]:
    """Return the prefix that holds `package`, and its version."""
    prefix = build_dir / "peers" / package
    records = f"conda-meta/{package}-[0-9]*.json"
    if not any(prefix.glob(records)):
        if not shutil.which("micromamba"):
            raise Unavailable("micromamba, which installs it, is not on PATH")
        try:
            run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                "--root-prefix", build_dir / "peers" / "cache",
                "--override-channels", "--channel", "conda-forge", package)
        except BuildError as error:
            raise Unavailable(str(error)) from error
    record = json.loads(next(prefix.glob(records)).read_text())
    return prefix, record["version"]


def in_tree(adapter: str) -> Recipe:
    """A driver of bench/meson.build, on the default build's shared library."""
    def build(build_dir: Path) -> Driver:
        need_packages("gcc", "libc6-dev", "meson", "ninja-build", "pkgconf",
                      "liburing-dev", "libcgroup-dev", "libcmocka-dev",
                      programs=("meson", "ninja"))
        if not (build_dir / "build.ninja").exists():
            run("meson", "setup", build_dir)
        target = f"bench/bench-{adapter}"
        run("ninja", "-C", build_dir, target)
        project = run("meson", "introspect", "--projectinfo", build_dir)
        return Driver(build_dir / target, json.loads(project)["version"])
    return build


def peer_driver_path(name: str, build_dir: Path) -> Path:
    (build_dir / "bench").mkdir(exist_ok=True)
    return build_dir / "bench" / f"bench-{name}"


def libdispatch(build_dir: Path) -> Driver:
    prefix, version = need_conda_package("libdispatch", build_dir)
    need_packages("clang", programs=("clang",))  # its headers need clang
    path = peer_driver_path("libdispatch", build_dir)
    run("clang", *C_FLAGS, "-I", BENCH, "-isystem", prefix / "include",
        '-DBENCH_ADAPTER="adapters/libdispatch.h"',
        *sorted(BENCH.glob("workloads/*.c")), BENCH / "support" / "support.c",
        "-L", prefix / "lib", "-rpath", prefix / "lib", "-ldispatch",
        "-o", path)
    return Driver(path, version)


def go(build_dir: Path) -> Driver:
    need_packages("golang-go", programs=("go",))
    path = peer_driver_path("go", build_dir)
    run("go", "build", "-buildvcs=false", "-o", path, cwd=BENCH / "go")
    return Driver(path, run("go", "env", "GOVERSION").removeprefix("go"))
