# shellcheck shell=bash
# The step of .ci/run that looks into stuck programs with `ringq dump` and `ringq top`.

# inspect_with COMMAND FUZZED_COMMAND: two builds of the ringq command. The second gets damaged cores.
inspect_with() {
    local tests=${build_dir:?}/tests/observe stripped=${ci_dir:?}/stuck_stripped flags
    need_packages python3 gdb tmux strace util-linux
    build tests/observe/stuck tests/observe/stuck_framed src/libringq.a

    # A program that has the library inside it, and no symbols.
    read -ra flags < <(pkg-config --libs libdw liburing libcgroup)
    gcc -O2 -s -no-pie -Wl,--gc-sections -Iinclude tests/observe/stuck.c "$build_dir/src/libringq.a" \
        "${flags[@]}" -o "$stripped"

    /usr/bin/python3 tests/observe/inspection.py "$1" "$2" "$tests/stuck" "$tests/stuck_framed" \
        "$stripped"
}

step_dump() {
    local sanitized=${ci_dir:?}/sanitized_ringq flags sources
    build src/tool/ringq
    mkdir -p "$ci_dir"

    # Only the command is sanitized. The programs that it reads are built as usual.
    read -ra flags < <(pkg-config --cflags --libs libdw)
    mapfile -t sources < <(grep -oP "(?<=')[\w./]+\.c(?=')" src/tool/meson.build | sed 's|^|src/tool/|')
    gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE -DRQ_HAS_LIBDW=1 \
        -DRQ_HAS_NCURSES=0 -DRINGQ_VERSION='"checked"' -I. -Isrc -Iinclude "${sources[@]}" \
        -L"${build_dir:?}/src" -Wl,-rpath,"$build_dir/src" -lringq "${flags[@]}" -o "$sanitized"
    inspect_with "$build_dir/src/tool/ringq" "$sanitized"
}
