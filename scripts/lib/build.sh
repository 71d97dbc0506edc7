# shellcheck shell=bash
# Configures and builds the project. Source this file; it sets `root` and `build_dir`.
# RINGQ_BUILD_DIR names the build directory, which is otherwise build/ in the source tree.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath -m "${RINGQ_BUILD_DIR:-$root/build}")

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# Building the libraries needs the first list, and installing them or linking statically the second.
# Without dpkg-dev, meson installs to lib64, where neither pkg-config nor the loader looks.
compile_packages=(gcc libc6-dev meson ninja-build pkgconf liburing-dev libcgroup-dev libdw-dev
    systemtap-sdt-dev)
library_packages=("${compile_packages[@]}" dpkg-dev libbz2-dev)

# The screen of `ringq top`.
command_packages=(libncurses-dev)

# What each example needs besides.
declare -A example_packages=(
    [checksum]=nettle-dev
    [gateway]='libhttp-parser-dev libssl-dev'
    [libuv]=libuv1-dev
    [logger]=g++
    [server]='libhttp-parser-dev zlib1g-dev'
    [systemd]=libsystemd-dev
    [worker]=libhiredis-dev
)

# The tests need these, and check the examples too.
read -ra development_packages <<<"g++ libcmocka-dev libseccomp-dev valgrind ${example_packages[*]}"
development_packages+=("${command_packages[@]}")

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

# compile TARGET...: bring these ninja targets up to date. Writes nothing to stdout.
compile() (
    mkdir -p "$build_dir"
    exec 9<"$build_dir"
    flock 9 # two examples in one pipeline would otherwise build at once
    # A directory that was set up before a package came lacks the targets that need it.
    local stamp=$build_dir/set-up-without missing options=(-Dtests=auto)
    missing=$(missing_packages "${development_packages[@]}" | sort -u)
    if [[ ! -f $stamp || $(<"$stamp") != "$missing" ]]; then
        echo "Building in $build_dir" >&2
        [[ $missing ]] || options=(-Dtests=enabled)
        if [[ -f $build_dir/build.ninja ]]; then
            options+=(--reconfigure)
        elif [[ $(gcc -print-multiarch) ]]; then
            options+=("--libdir=lib/$(gcc -print-multiarch)") # as if dpkg-dev were there
        fi
        quietly meson setup "${options[@]}" "$build_dir" "$root" || return
        echo "$missing" >"$stamp"
    fi
    quietly ninja -C "$build_dir" "$@"
)

# build TARGET...: the same, after installing all that the project's targets need.
build() {
    need_build_packages && compile "$@"
}

# build_example NAME: likewise, but it installs only what that example needs.
build_example() {
    local extra
    read -ra extra <<<"${example_packages[$1]-}"
    need_packages "${compile_packages[@]}" "${extra[@]}" && compile "docs/examples/$1"
}
