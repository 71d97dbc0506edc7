# shellcheck shell=bash
# Installs missing Debian packages. Source this file, then call need_packages.

# as_root COMMAND...: writes nothing to stdout and reads nothing from stdin.
as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi </dev/null >&2
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300 "$@"
}

# One unreachable source fails the update, though the others may have all that is needed.
update_package_lists() {
    apt_get update || true
}

# missing_packages PKG...: print those that are not installed, one a line.
missing_packages() {
    local package
    for package in "$@"; do
        # A package that is installed for several architectures has a line for each.
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
            echo "$package"
    done
}

# need_packages PKG...: install those that are missing, or name them and fail.
# Writes nothing to stdout and reads nothing from stdin.
need_packages() {
    local missing
    if ! command -v dpkg-query >/dev/null; then
        echo "Not a Debian system: assuming that the equivalents of these are installed: $*" >&2
        return 0
    fi
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0

    echo "This needs Debian packages that are missing, and installs them: ${missing[*]}" >&2
    update_package_lists
    apt_get install -y --no-install-recommends --no-upgrade "${missing[@]}" && return 0
    echo "Cannot install the missing packages. As root, run: apt-get install ${missing[*]}" >&2
    return 1
}

# need_architecture ARCH: let need_packages install PKG:ARCH.
need_architecture() {
    command -v dpkg >/dev/null || return 0
    [[ $(dpkg --print-architecture && dpkg --print-foreign-architectures) != *"$1"* ]] || return 0
    as_root dpkg --add-architecture "$1"
}
