# shellcheck shell=bash
# The step of .ci/run that looks into stuck programs with `ringq dump` and `ringq top`.

step_dump() {
    local tests=${build_dir:?}/tests/observe checked=${ci_dir:?}/dump
    need_packages python3 gdb tmux strace util-linux
    build src/tool/ringq tests/observe/stuck tests/observe/stuck_framed src/libringq.a
    mkdir -p "$checked"

    # The command under the sanitizers, for damaged cores.
    local flags sources
    read -ra flags < <(pkg-config --cflags --libs libdw)
    mapfile -t sources < <(grep -oP "(?<=')[\w./]+\.c(?=')" src/tool/meson.build | sed 's|^|src/tool/|')
    gcc -g -fsanitize=address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE -DRQ_HAS_LIBDW=1 \
        -DRQ_HAS_NCURSES=0 -DRINGQ_VERSION='"checked"' -I. -Isrc -Iinclude "${sources[@]}" \
        -L"$build_dir/src" -Wl,-rpath,"$build_dir/src" -lringq "${flags[@]}" -o "$checked/ringq"

    # A program that has the library inside it, and no symbols.
    read -ra flags < <(pkg-config --libs libdw liburing libcgroup)
    gcc -O2 -s -no-pie -Wl,--gc-sections -Iinclude tests/observe/stuck.c "$build_dir/src/libringq.a" \
        "${flags[@]}" -o "$checked/stripped"

    /usr/bin/python3 tests/observe/inspection.py "$build_dir/src/tool/ringq" "$checked/ringq" \
        "$tests/stuck" "$tests/stuck_framed" "$checked/stripped"
}
