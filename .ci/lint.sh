# shellcheck shell=bash
# The steps of .ci/run that read the source.

# project_files PATTERN...: print the matching files that git tracks or would track.
project_files() {
    need_packages git
    git ls-files --cached --others --exclude-standard -- "$@" | sort -u
}

# scripts_for INTERPRETER EXTENSION: print the files with that first line or that extension.
scripts_for() {
    local file
    project_files | while read -r file; do
        if [[ $file == *.$2 ]] || grep -qzs "^#![[:print:]]*$1" "$file"; then
            echo "$file"
        fi
    done
}

step_format() {
    need_packages clang-format
    project_files '*.[ch]' '*.[ch]pp' | xargs -d '\n' clang-format --dry-run --Werror
}

step_shellcheck() {
    need_packages shellcheck
    scripts_for sh sh | xargs -d '\n' shellcheck --external-sources
}

step_python() {
    need_packages flake8 mypy
    # By path, because the python3 that comes first may not see Debian's packages.
    scripts_for python py | xargs -d '\n' /usr/bin/python3 -m flake8 --max-line-length 100
    scripts_for python py | grep -v '^tests/' |
        xargs -d '\n' /usr/bin/python3 -m mypy --strict --scripts-are-modules
}

# report_unbuilt BUILD_DIR: name the C and C++ files that the build has not read.
report_unbuilt() {
    local unbuilt
    # The short FFRT paths only forward to other headers; the install step compiles each.
    # The samples step compiles the header in .ci, and the stress step hostile.h.
    unbuilt=$(comm -23 <(project_files '*.[ch]' '*.[ch]pp' ':!include/ffrt/compat' ':!.ci' \
        ':!tests/stress/hostile.h') \
        <(cd "$1" && ninja -t deps | sed -n 's/^    //p' | sort -u |
            xargs -d '\n' realpath -m --relative-to="${root:?}" | sort -u))
    [[ $unbuilt ]] || return 0
    printf 'Not checked, because no target of this build uses them:\n%s\n' "$unbuilt"
    if grep -qv '^bench/' <<<"$unbuilt"; then
        echo "Only benchmark drivers, which need a peer's headers, may be left out."
        return 1
    fi
}

# tidy_commands BUILD_DIR: print clang-tidy's arguments for each compilation, one a line.
# Each gets a database and a process of its own, because clang-tidy 14 takes every va_list for
# uninitialised after its first compilation, and some files are compiled more than once.
tidy_commands() {
    local entry count=0 database
    jq -c '.[] | select(.file | endswith(".S") | not)' "$1/compile_commands.json" | while read -r entry; do
        database=$1/tidy/$((++count))
        mkdir -p "$database"
        echo "[$entry]" >"$database/compile_commands.json"
        echo "-p=$database"
        (cd "$1" && realpath "$(jq -r .file <<<"$entry")")
    done
}

step_tidy() {
    need_packages clang-tidy jq
    step_clang
    tidy_commands "${ci_dir:?}/clang" | xargs -d '\n' -n 2 -P "$(nproc)" clang-tidy --quiet 2>&1 |
        sed '/^[0-9]* warnings\? generated[.]$/d'
    report_unbuilt "$ci_dir/clang"
}

step_reference() {
    need_packages python3
    python3 -B scripts/reference/generate.py --check
}

step_samples() {
    need_build_packages
    # The install step follows the tutorial, whose samples build on one another.
    project_files '*.md' ':!docs/tutorial.md' | xargs -d '\n' python3 .ci/check_samples.py
    project_files '*.md' | xargs -d '\n' python3 .ci/check_links.py
}

step_layers() {
    build src/tool/ringq docs/examples/bank # and so both libraries
    python3 -B .ci/test_check_layers.py
    python3 .ci/check_layers.py "${build_dir:?}"
}
