"""Recipes that install what a driver needs and build it."""

import json
import os
import shutil
import subprocess
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
SUPPORT = sorted(BENCH.glob("support/*.c"))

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


def shell(command: str, build_dir: Path) -> bool:
    """Call a function of scripts/lib, which explains its own failures."""
    return not subprocess.run(
        ["bash", "-c", f"source scripts/lib/build.sh && {command}"], cwd=ROOT,
        env={**os.environ, "RINGQ_BUILD_DIR": str(build_dir)}).returncode


def need_package(package: str, build_dir: Path) -> None:
    if not shell(f"need_packages {package}", build_dir):
        raise Unavailable(f"cannot install {package}")


def need_program(program: str, package: str, build_dir: Path) -> None:
    if not shutil.which(program):
        need_package(package, build_dir)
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
        target = f"bench/bench-{adapter}"
        if not shell(f"build {target}", build_dir):
            raise BuildError(f"cannot build {target}")
        project = run("meson", "introspect", "--projectinfo", build_dir)
        return Driver(build_dir / target, json.loads(project)["version"])
    return build


def peer_driver_path(name: str, build_dir: Path) -> Path:
    (build_dir / "bench").mkdir(exist_ok=True)
    return build_dir / "bench" / f"bench-{name}"


def libdispatch(build_dir: Path) -> Driver:
    prefix, version = need_conda_package("libdispatch", build_dir)
    need_program("clang", "clang", build_dir)  # its headers need clang
    path = peer_driver_path("libdispatch", build_dir)
    run("clang", *C_FLAGS, "-I", BENCH, "-isystem", prefix / "include",
        '-DBENCH_ADAPTER="adapters/libdispatch.h"',
        *sorted(BENCH.glob("workloads/*.c")), *SUPPORT,
        "-L", prefix / "lib", "-rpath", prefix / "lib", "-ldispatch",
        "-o", path)
    return Driver(path, version)


def c_peer(name: str, module: str, package: str, *sources: str) -> Recipe:
    """A driver in C, on the pkg-config module in that package."""
    def build(build_dir: Path) -> Driver:
        need_package(package, build_dir)
        path = peer_driver_path(name, build_dir)
        run("gcc", *C_FLAGS, "-I", BENCH, *(BENCH / each for each in sources),
            *SUPPORT,
            *run("pkg-config", "--cflags", "--libs", module).split(),
            "-o", path)
        return Driver(path, run("pkg-config", "--modversion", module))
    return build


def thread_pool(name: str, module: str, package: str) -> Recipe:
    return c_peer(name, module, package, f"pools/{name}.c")


def graph_driver(name: str, build_dir: Path, *adapter: str | Path) -> Path:
    """The rows of bench/graphs, linked with an adapter and its flags."""
    path = peer_driver_path(name, build_dir)
    rows = (BENCH / "graphs" / f"{each}.c"
            for each in ("cholesky", "loops", "overheads", "sort"))
    run("gcc", *C_FLAGS, "-I", BENCH, *rows, *SUPPORT,
        *adapter, "-lm", "-o", path)
    return path


def tbb(build_dir: Path) -> Driver:
    prefix, version = need_conda_package("tbb-devel", build_dir)
    adapter = peer_driver_path("tbb.o", build_dir)
    run("g++", "-std=gnu++17", "-O2", "-g", "-DNDEBUG", "-I", BENCH,
        "-isystem", prefix / "include", "-c", BENCH / "graphs" / "tbb.cpp",
        "-o", adapter)
    return Driver(graph_driver("tbb", build_dir, adapter, "-L", prefix / "lib",
                               f"-Wl,-rpath,{prefix / 'lib'}", "-ltbb",
                               "-lstdc++"), version)


def openmp(build_dir: Path) -> Driver:
    path = graph_driver("openmp", build_dir, "-fopenmp",
                        BENCH / "graphs" / "openmp.c")
    return Driver(path, run("gcc", "-dumpfullversion"))


def go(build_dir: Path) -> Driver:
    prefix, version = need_conda_package("go-nocgo", build_dir)
    path = peer_driver_path("go", build_dir)
    run("env", "-u", "GOROOT", "GOTOOLCHAIN=local", "CGO_ENABLED=0",
        prefix / "bin" / "go", "build", "-buildvcs=false", "-o", path,
        cwd=BENCH / "go")
    return Driver(path, version)


def python(build_dir: Path) -> Driver:
    return Driver(BENCH / "pools" / "python_pool.py",
                  run("python3", "--version").split()[-1])


def rust(crate: str) -> Recipe:
    """The driver in Rust, with the version of that crate."""
    def build(build_dir: Path) -> Driver:
        need_package("librust-tokio-dev librust-async-channel-dev librust-rayon-dev",
                     build_dir)
        need_program("cargo", "cargo", build_dir)
        copy = build_dir / "peers" / "tokio"  # cargo writes beside the manifest
        shutil.copytree(BENCH / "tokio", copy, dirs_exist_ok=True)
        run("cargo", "build", "--release", "--offline", "--target-dir", "target",
            "--config", 'source.crates-io.replace-with="debian"',
            "--config", 'source.debian.directory="/usr/share/cargo/registry"',
            cwd=copy)
        lock = tomllib.loads((copy / "Cargo.lock").read_text())
        versions = {each["name"]: each["version"] for each in lock["package"]}
        path = peer_driver_path("tokio", build_dir)  # beside the echo client
        shutil.copy(copy / "target" / "release" / "bench-tokio", path)
        return Driver(path, versions[crate])
    return build
