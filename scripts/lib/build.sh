# shellcheck shell=bash
# Configures and builds the project. Source this file; it sets `root` and `build_dir`.
# RINGQ_BUILD_DIR names the build directory, which is otherwise build/ in the source tree.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath -m "${RINGQ_BUILD_DIR:-$root/build}")

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# The libraries need the first list; the tests, examples and benchmarks add the second.
# Without dpkg-dev, meson installs to lib64, where neither pkg-config nor the loader looks.
library_packages=(gcc libc6-dev dpkg-dev meson ninja-build pkgconf liburing-dev libcgroup-dev
    libdw-dev libbz2-dev systemtap-sdt-dev)
development_packages=(g++ libcmocka-dev libseccomp-dev valgrind
    nettle-dev libsystemd-dev libhttp-parser-dev zlib1g-dev libuv1-dev libhiredis-dev)

need_build_packages() {
    need_packages "${library_packages[@]}" "${development_packages[@]}"
}

# quietly COMMAND...: show the command's output, on stderr, only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return 0
    echo "$output" >&2
    return 1
}

# build TARGET...: bring these ninja targets up to date. Writes nothing to stdout.
build() (
    need_build_packages
    mkdir -p "$build_dir"
    exec 9<"$build_dir"
    flock 9 # two examples in one pipeline would otherwise build at once
    # A directory that was set up before these packages came lacks the targets that need them.
    local stamp=$build_dir/set-up-with again=()
    if [[ ! -f $stamp || $(<"$stamp") != "${development_packages[*]}" ]]; then
        echo "Building in $build_dir" >&2
        [[ ! -f $build_dir/build.ninja ]] || again=(--reconfigure)
        quietly meson setup "${again[@]}" "$build_dir" "$root" -Dtests=enabled || return
        echo "${development_packages[*]}" >"$stamp"
    fi
    quietly ninja -C "$build_dir" "$@"
)
