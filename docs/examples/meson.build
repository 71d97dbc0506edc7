# scripts/run finds an example by its file's name, and builds the target of that name.
foreach name, dep : {'bank': ringq_ffrt_dep, 'hello': ringq_dep, 'priorities': ringq_dep}
  executable(name, name + '.c', dependencies: dep)
endforeach
if add_languages('cpp', native: false, required: get_option('examples'))
  executable('logger', 'logger.cpp', dependencies: ringq_ffrt_dep)
endif
executable('restaurant', 'restaurant.c', dependencies: ringq_dep)

nettle_dep = dependency('nettle', required: get_option('examples'))
if nettle_dep.found()
  executable('checksum', 'checksum.c', dependencies: [ringq_dep, nettle_dep])
endif
executable('watchdog', 'watchdog.c', dependencies: ringq_dep)
executable('systemd', 'systemd.c',
  dependencies: [ringq_dep, dependency('libsystemd', required: get_option('examples'), disabler: true)])

executable('epoll', 'epoll.c', dependencies: ringq_dep)
executable('libuv', 'libuv.c',
  dependencies: [ringq_dep, dependency('libuv', required: get_option('examples'), disabler: true)])
executable('server', 'server.c', 'lib/gzip_files.c', 'lib/http.c',
  c_args: '-DDEFAULT_FILES="@0@"'.format(meson.project_source_root() / 'src/*/*.c'),
  dependencies: [
    ringq_dep,
    dependency('zlib', required: get_option('examples'), disabler: true),
    cc.find_library('http_parser', required: get_option('examples'), disabler: true),
  ])
executable('worker', 'worker.c', 'lib/redis.c',
  dependencies: [ringq_dep, dependency('hiredis', required: get_option('examples'), disabler: true)])
executable('gateway', 'gateway.c', 'lib/proxy.c', 'lib/stream.c', 'lib/upstream.c',
  c_args: '-DDEFAULT_ROOT="@0@"'.format(meson.project_source_root() / 'docs'),
  dependencies: [
    ringq_dep,
    # Meson's own search takes the build machine's headers in a cross build, and then fails.
    dependency('openssl', version: '>=3', method: 'pkg-config', required: get_option('examples'),
               disabler: true),
    cc.find_library('http_parser', required: get_option('examples'), disabler: true),
  ])
