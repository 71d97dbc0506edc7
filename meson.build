project('ringq', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=gnu11',
    'cpp_std=gnu++17',
    'buildtype=debugoptimized',
    'warning_level=2',
    'default_library=both',
  ])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: ['c', 'cpp'])

pkgconfig = import('pkgconfig')
threads_dep = dependency('threads')
libcgroup_dep = dependency('libcgroup', version: '>=2.0', required: get_option('libcgroup'))
libdw_dep = dependency('libdw', version: '>=0.176', required: get_option('libdw'))
ncurses_dep = dependency('ncursesw', required: get_option('ncurses'))
liburing_dep = dependency('liburing', version: '>=2.3')

public_include = include_directories('include')
library_args = [
  '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wformat=2', '-Wundef', '-Wvla',
  '-fno-plt',
  '-DRINGQ_VERSION="@0@"'.format(meson.project_version()),
  '-DRQ_HAS_LIBCGROUP=@0@'.format(libcgroup_dep.found().to_int()),
  '-DRQ_HAS_LIBDW=@0@'.format(libdw_dep.found().to_int()),
]
# gcc would clear every task's context and wait with a string instruction, which is slow to start.
library_args += cc.get_supported_arguments('-mstringop-strategy=libcall')

# Installed programs and libraries find ringq wherever its prefix is; in /usr they need no help.
needs_run_path = get_option('prefix') != '/usr'

subdir('uring')
subdir('src')
subdir('src/ffrt')
subdir('src/tool')
subdir('scripts/cmake')

# A parent project gets the libraries and the command alone.
if meson.is_subproject()
  subdir_done()
endif

# Each of these is left out if what it needs is missing, unless its option demands it.
if get_option('examples').allowed()
  subdir('docs/examples')
endif

if add_languages('cpp', native: false, required: get_option('benchmarks'))
  subdir('bench')
endif

cmocka_dep = dependency('cmocka', required: get_option('tests'))
seccomp_dep = dependency('libseccomp', required: get_option('tests'))
if (cmocka_dep.found() and seccomp_dep.found()
    and add_languages('cpp', native: false, required: get_option('tests')))
  subdir('tests')
endif

python = find_program('python3', version: '>=3.10', required: get_option('manual'))
if python.found()
  subdir('docs')
endif
