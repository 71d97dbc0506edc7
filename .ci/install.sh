# shellcheck shell=bash
# The steps of .ci/run that get ringq in each way that a user can, and build programs against it.
# They work in a temporary directory, outside the checkout. Those that clone see only commits.

# enter_user_project: go to a new directory that holds a user's sources, until the step ends.
enter_user_project() {
    need_build_packages
    need_packages git cmake
    user_dir=$(mktemp -d)
    trap 'rm -rf "$user_dir"' EXIT
    cp "${root:?}"/.ci/user/* "$root"/docs/examples/{hello.c,bank.c,logger.cpp} "$user_dir"
    cd "$user_dir" || return
}

# check_declared INCLUDE_DIR HEADER NAME_PATTERN LIBRARY: the shared library exports exactly the C
# functions that the header declares. One that its symbols.map lacks is not exported.
check_declared() {
    gcc -fsyntax-only -aux-info prototypes -I "$1" -x c "$1/$2"
    diff --label "declared by $2" --label "exported by ${4##*/}" -u \
        <(grep -oP "^/\* \Q$1\E/.*:NC \*/ extern .*?\K\b$3\w+(?= \()" prototypes | sort -u) \
        <(nm --dynamic --defined-only --format=just-symbols "$4" |
            sed '/^RINGQ_/d; /^_ZN4ffrt/d; s/@@RINGQ_.*//' | sort)
}

# check_exports PACKAGE HEADER NAME_PATTERN: as check_declared, and the static library defines no
# name that could clash with a user's.
check_exports() {
    local library
    library=$(pkg-config --variable libdir "$1")/lib$1
    check_declared "$prefix/include" "$2" "$3" "$library.so"
    nm --quiet --extern-only --defined-only --print-file-name "$library.a" |
        awk '$NF !~ /^(rq|ffrt)_|^_ZN4ffrt|^_\.stapsdt/ { print "no prefix: " $0; bad = 1 } END { exit bad }'
}

# check_includes PACKAGE PATH...: each path compiles alone, as strict C (unless in cpp/) and as C++.
check_includes() {
    local flags path
    read -ra flags <<<"-fsyntax-only -Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags "$1")"
    for path in "${@:2}"; do
        [[ $path == *cpp/* || $path == *.hpp ]] || gcc -std=c11 "${flags[@]}" -x c - <<<"#include <$path>"
        g++ "-std=c++${cxx_standard:-14}" "${flags[@]}" -x c++ - <<<"#include <$path>"
    done
}

# The tests that instantiate the FFRT face's templates give no warning in any compiler or standard.
check_cxx_standards() {
    local flags compiler standard sources=("${root:?}"/tests/ffrt/cpp_{queue,sync,tasks}.cpp)
    read -ra flags <<<"-fsyntax-only -Wall -Wextra -Werror $(pkg-config --cflags ringq-ffrt)"
    need_packages clang
    for standard in 14 17 20; do
        [[ $standard == 17 ]] && sources+=("$root/tests/ffrt/cpp_future.cpp")
        for compiler in g++ clang++; do
            "$compiler" "-std=c++$standard" "${flags[@]}" -I "$root/tests" "${sources[@]}"
        done
    done
}

# check_program PATH: a build of hello, bank or logger works, and can be traced. It uses ringq's
# shared library, by its soname, unless its path says "static".
check_program() {
    local needs expected
    needs=$(readelf --dynamic "$1")
    if [[ $1 == *static* ]]; then
        [[ $needs != *'[libringq'* ]]
    else
        [[ $needs =~ \[libringq(-ffrt)?\.so\.0\] ]]
    fi
    case ${1##*/} in
    hello*) expected='hello, again' ;;
    bank*) expected='the branch closes' ;;
    logger*) expected='3 line 1$' ;;
    esac
    RINGQ_TRACE=trace.json timeout 60 "./$1" >output
    grep -q "$expected" output
    grep -q '"cat":"task"' trace.json
    echo "$1 works"
}

# check_pkg_config PACKAGE COMPILER SOURCE
check_pkg_config() {
    local flags name=${3%.*}
    read -ra flags <<<"$(pkg-config --cflags --libs "$1")"
    "$2" "$3" "${flags[@]}" -o "$name"
    check_program "$name"

    read -ra flags <<<"$(pkg-config --static --cflags --libs "$1")"
    quietly "$2" -static "$3" "${flags[@]}" -o "${name}_static"
    check_program "${name}_static"
}

# check_prefix LIBDIR: use what is installed in $prefix.
check_prefix() {
    local program
    export PKG_CONFIG_PATH=$prefix/$1/pkgconfig LD_LIBRARY_PATH=$prefix/$1
    diff <(ls "$prefix/include") <(printf '%s\n' ffrt ringq)
    check_exports ringq ringq/ringq.h rq_
    check_exports ringq-ffrt ffrt/ffrt_inner.h ffrt_

    check_pkg_config ringq gcc hello.c
    check_pkg_config ringq-ffrt gcc bank.c
    check_pkg_config ringq-ffrt g++ logger.cpp

    quietly cmake -B cmake -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
    quietly cmake --build cmake
    for program in cmake/{hello,logger}{,_static}; do
        check_program "$program"
    done

    need_packages man-db
    [[ $("$prefix/bin/ringq" doctor) == *user_interactive* ]]
    [[ $(man -M "$prefix/share/man" 3 rq_post) == *-ESHUTDOWN* ]]
    [[ $(man -M "$prefix/share/man" 1 ringq) == *doctor* ]]
    diff <(grep -rhoP '"\KRINGQ_[A-Z_]+(?=")' "$root/src" --include '*.c' | sort -u) \
        <(grep -oP '^\.B \KRINGQ_[A-Z_]+' <(zcat -f "$prefix"/share/man/man7/ringq-env.7*))
}

# With pkg-config shown nothing that only the tests and examples need.
step_install() {
    local prefix package native
    enter_user_project
    prefix=$PWD/prefix
    quietly git clone "file://$root" source
    mkdir few
    for package in liburing libcgroup libdw libelf zlib liblzma; do
        cp "$(pkg-config --path "$package")" few
    done
    PKG_CONFIG_LIBDIR=$PWD/few CMAKE=false quietly meson setup source/build source \
        --prefix "$prefix" --libdir lib
    quietly meson install -C source/build
    rm -rf source
    "$prefix/bin/ringq" --version
    check_prefix lib
    python3 "$root/.ci/check_tutorial.py"

    # Each header compiles by itself.
    native=("$prefix"/include/ringq/*.h)
    check_includes ringq "${native[@]#"$prefix/include/"}"
    native=("$prefix"/include/ringq/{,cpp/}*.hpp)
    cxx_standard=17 check_includes ringq "${native[@]#"$prefix/include/"}"
    check_includes ringq-ffrt {ffrt/,}ffrt.h ffrt_inner.h {ffrt,c}/{type_def,task,queue}.h \
        {ffrt,c}/{mutex,shared_mutex,condition_variable,sleep,timer,loop,fiber}.h \
        c/{queue_ext,task_ext,type_def_ext,ffrt_dump,ffrt_ipc,executor_task,thread,mutex_ext}.h
    check_includes ringq-ffrt {ffrt/,}cpp/{task,queue,mutex,shared_mutex,condition_variable,sleep}.h
    cxx_standard=17 check_includes ringq-ffrt cpp/{task_ext,thread,future,fast_mutex,qos_convert}.h \
        cpp/pattern/job_{partner,ring,utils}.h
    check_cxx_standards
}

# Without the optional libraries, ringq works and says what it lacks.
step_bare() {
    local dir=${ci_dir:?}/bare report
    configure bare --werror -Dtests=disabled -Dbenchmarks=disabled -Ddefault_library=shared \
        -Dlibcgroup=disabled -Dlibdw=disabled -Dncurses=disabled -Db_lto=true
    ninja -C "$dir" --quiet src/tool/ringq docs/examples/watchdog
    [[ $(ldd "$dir/src/libringq.so" "$dir/src/tool/ringq") != *@(libcgroup|libdw|libelf|ncurses)* ]]
    report=$(RINGQ_CGROUP=on "$dir/src/tool/ringq" doctor)
    [[ $report == *'built without libcgroup'*'built without libdw'* ]]
    [[ $("$dir/docs/examples/watchdog") == *'is computing'*'for a mutex'* ]]
}

# The packages are unpacked, not installed, so that this system stays as it is.
step_debian() {
    local prefix package libdir
    enter_user_project
    prefix=$PWD/unpacked/usr
    "$root/scripts/package" packages
    for package in packages/{libringq0,libringq-dev,ringq}_*.deb; do
        dpkg-deb --extract "$package" unpacked
    done
    [[ $(dpkg-deb --field packages/libringq0_*.deb Depends) == *liburing* ]]
    grep -oP '\]\(\K(?!include)[^):#]+(?=[)#])' "$root/README.md" |
        (cd "$prefix/share/doc/libringq-dev" && xargs ls -d >/dev/null)
    libdir=lib/$(gcc -print-multiarch)
    sed -i "s|^prefix=/usr$|prefix=$prefix|" "$prefix/$libdir"/pkgconfig/*.pc
    check_prefix "$libdir"
}

step_subproject() {
    local kind
    enter_user_project
    mkdir subprojects
    printf '%s\n' '[wrap-git]' "url = file://$root" 'revision = HEAD' \
        '[provide]' 'dependency_names = ringq, ringq-ffrt' >subprojects/ringq.wrap
    for kind in shared static; do
        quietly meson setup "$kind" --force-fallback-for ringq -Dringq:default_library="$kind" \
            --buildtype plain
        quietly meson compile -C "$kind"
        check_program "$kind/hello"
        check_program "$kind/logger"
    done
}

# Debian's liburing is the oldest that ringq supports; conda-forge's is the current one.
step_liburing() {
    local conda=${ci_dir:?}/conda-liburing
    if ! command -v micromamba >/dev/null; then
        echo "This step needs micromamba, to install liburing from conda-forge." >&2
        return 1
    fi
    [[ -d $conda ]] || quietly micromamba create --yes --prefix "$conda" \
        --root-prefix "$conda-cache" --override-channels --channel conda-forge liburing
    export PKG_CONFIG_PATH=$conda/lib/pkgconfig
    echo "liburing $(pkg-config --modversion liburing)"
    configure liburing --werror -Ddefault_library=shared
    quietly meson test -C "$ci_dir/liburing" --print-errorlogs rings backend calls races
    [[ $(ldd "$ci_dir/liburing/src/libringq.so" | awk '/liburing[.]so/ { print $3 }') -ef \
        $conda/lib/liburing.so ]]
}
