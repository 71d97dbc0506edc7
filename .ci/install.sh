# shellcheck shell=bash
# The step of .ci/run that installs into a temporary prefix and uses the result as a user would.
# The checks run inside that prefix.

# check_exports PACKAGE HEADER NAME_PATTERN: the shared library exports exactly the functions that
# the header declares, and the static one defines no name that could clash with a user's.
check_exports() {
    gcc -fsyntax-only -aux-info prototypes -I include -x c "include/$2"
    diff --label "declared by $2" --label "exported by lib$1.so" -u \
        <(grep -oP "^/\* include/.* extern .*?\K\b$3\w+(?= \()" prototypes | sort -u) \
        <(nm --dynamic --defined-only --format=just-symbols "lib/lib$1.so" | sort)
    nm --extern-only --defined-only --print-file-name "lib/lib$1.a" |
        awk '$NF !~ /^(rq|ffrt)_/ { print "no prefix: " $0; bad = 1 } END { exit bad }'
}

# check_includes PACKAGE PATH...: each path compiles alone, as strict C (unless in cpp/) and as C++.
check_includes() {
    local flags path
    read -ra flags <<<"-fsyntax-only -Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags "$1")"
    for path in "${@:2}"; do
        [[ $path == *cpp/* ]] || gcc -std=c11 "${flags[@]}" -x c - <<<"#include <$path>"
        g++ -std=c++14 "${flags[@]}" -x c++ - <<<"#include <$path>"
    done
}

# check_program PACKAGE EXAMPLE TEXT: the example builds both ways, and prints the text.
check_program() {
    local source=${root:?}/docs/examples/$2.c flags
    read -ra flags <<<"$(pkg-config --cflags --libs "$1")"
    gcc "$source" "${flags[@]}" -o shared
    [[ $(readelf --dynamic shared) == *"[lib$1.so."* ]]
    LD_LIBRARY_PATH=$PWD/lib timeout 60 ./shared | grep -F "$3"

    read -ra flags <<<"$(pkg-config --static --cflags --libs "$1")"
    gcc -static "$source" "${flags[@]}" -o static
    timeout 60 ./static | grep -F "$3"
}

step_install() {
    local dir=${ci_dir:?}/install
    local prefix=$dir/prefix
    configure install --prefix "$prefix" --libdir lib --buildtype release
    rm -rf "$prefix"
    quietly meson install -C "$dir"
    cd "$prefix" || return
    export PKG_CONFIG_PATH=$prefix/lib/pkgconfig

    diff <(printf '%s\n' include/*) <(printf '%s\n' include/ffrt include/ringq)
    check_exports ringq ringq/ringq.h rq_
    check_exports ringq-ffrt ffrt/ffrt_inner.h ffrt_

    local native=(include/ringq/*.h)
    check_includes ringq "${native[@]#include/}"
    check_includes ringq-ffrt {ffrt/,}ffrt.h ffrt_inner.h {ffrt,c}/{type_def,task,queue}.h \
        {ffrt,c}/{mutex,shared_mutex,condition_variable,sleep,timer}.h \
        c/{queue_ext,task_ext,ffrt_dump}.h
    check_includes ringq-ffrt {ffrt/,}cpp/{task,queue,mutex,shared_mutex,condition_variable,sleep}.h

    check_program ringq hello 'hello, again'
    check_program ringq-ffrt bank 'the branch closes'
}
