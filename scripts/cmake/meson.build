# The CMake package. Its paths are relative to its own folder, so the prefix can be moved.
cmake_dir = get_option('libdir') / 'cmake/ringq'
up_to_prefix = []
foreach part : cmake_dir.split('/')
  up_to_prefix += '..'
endforeach
include_dir = '/'.join(up_to_prefix) / get_option('includedir')
if cmake_dir.startswith('/')
  include_dir = get_option('prefix') / get_option('includedir')
endif

private_packages = []
foreach dep : ringq_private_deps
  private_packages += dep.name()
endforeach

foreach name : ['ringq-config.cmake', 'ringq-config-version.cmake']
  configure_file(input: name + '.in', output: name, format: 'cmake@', install_dir: cmake_dir,
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'POINTER_SIZE': cc.sizeof('void *'),
      'INCLUDE_DIR': include_dir,
      'PRIVATE_PACKAGES': ' '.join(private_packages),
    })
endforeach
