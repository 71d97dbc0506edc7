project('ringq', 'c',
  version: '0.1.0',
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
libcgroup_dep = dependency('libcgroup', version: '>=2.0')
libdw_dep = dependency('libdw', version: '>=0.176')
liburing_dep = dependency('liburing', version: '>=2.3')

public_include = include_directories('include')
library_args = [
  '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wformat=2', '-Wundef', '-Wvla',
  '-fno-plt',
]

subdir('uring')
subdir('src')
subdir('src/ffrt')
subdir('src/tool')

if not meson.is_subproject()
  add_languages('cpp', native: false)
  subdir('docs/examples')
  subdir('tests')
  subdir('bench')
endif
