# scripts/run finds an example by its file's name, and builds the target of that name.
foreach name, dep : {'bank': ringq_ffrt_dep, 'hello': ringq_dep, 'priorities': ringq_dep}
  executable(name, name + '.c', dependencies: dep)
endforeach
executable('logger', 'logger.cpp', dependencies: ringq_ffrt_dep)
executable('restaurant', 'restaurant.c', dependencies: ringq_dep)

nettle_dep = dependency('nettle', required: false)
if nettle_dep.found()
  executable('checksum', 'checksum.c', dependencies: [ringq_dep, nettle_dep])
endif
executable('watchdog', 'watchdog.c', dependencies: ringq_dep)
executable('systemd', 'systemd.c',
  dependencies: [ringq_dep, dependency('libsystemd', required: false, disabler: true)])
