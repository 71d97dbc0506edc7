subdir('support')

# Tests named promise_N_... cover that promise of the design. RINGQ_TEST_ONLY='promise_2*' picks
# tests by name, and RINGQ_TEST_SEED repeats a random one.
native_tests = {
  'queue': ['arguments', 'barrier', 'capacity', 'completions', 'control', 'deadlock', 'destroy', 'handles',
            'driver', 'inheritance', 'shares', 'model', 'order', 'races', 'time'],
  'runtime': ['class_limits', 'raw_fiber',
              'environment', 'exhaustion', 'idle', 'lifecycle', 'log', 'memory',
              'rings', 'shutdown', 'supervisor', 'threads', 'watchdog', 'workers'],
  'scope': ['races', 'scopes'],
  'work': ['graph_model', 'graph_rules', 'spawn_join', 'spawn_options', 'spawn_runtime'],
}

foreach folder, topics : native_tests
  foreach topic : topics
    program = executable(f'@folder@_@topic@', folder / topic + '.c',
      dependencies: native_support_dep)
    test(topic, program, suite: folder, timeout: 300)
  endforeach
endforeach

# These look into an object's line, to know that a caller is waiting.
foreach topic : ['channel', 'channel_races', 'cond', 'counters', 'local', 'mutex', 'races', 'rwlock',
                 'select', 'timer']
  program = executable(f'sync_@topic@', 'sync' / topic + '.c',
    include_directories: '../src',
    dependencies: native_support_dep)
  # In the guest, one of the timers' tests sets the machine's clock.
  test(topic, program, suite: 'sync', timeout: 300, is_parallel: topic != 'timer')
endforeach

foreach source : ['fiber.c', 'fiber_exceptions.cpp', 'fiber_stacks.c', 'fiber_watchdog.c']
  topic = source.split('.')[0]
  program = executable(f'sync_@topic@', 'sync' / source,
    dependencies: [native_support_dep, filter_dep, cc.find_library('m')])
  test(topic, program, suite: 'sync', timeout: 300)
endforeach

# It has a copy of the rule, to give it loads that no machine's noise can change.
test('crowding', executable('runtime_crowding', 'runtime/crowding.c',
    '../src/sched/monitor/crowding.c', include_directories: '../src',
    dependencies: native_support_dep),
  suite: 'runtime')

# It stands in for a sanitizer, so it cannot be linked with one.
if get_option('b_sanitize') == 'none'
  test('fiber_sanitizer', executable('sync_fiber_sanitizer', 'sync/fiber_sanitizer.c',
      dependencies: native_support_dep),
    suite: 'sync', timeout: 300)
endif

foreach language : ['c', 'cpp']
  test(f'durations_@language@', executable(f'runtime_durations_@language@',
      'runtime/durations.' + language, dependencies: native_support_dep),
    suite: 'runtime')
endforeach

foreach topic : ['adopting', 'blocking', 'calls', 'closing', 'files', 'messages', 'opening',
    'races', 'runtime', 'stopping', 'system_calls']
  program = executable(f'io_@topic@', 'io' / topic + '.c',
    dependencies: [native_support_dep, filter_dep])
  test(topic, program, suite: 'io', timeout: 300)
endforeach

test('interface', executable('cpp_interface', 'cpp/interface.cpp', dependencies: native_support_dep),
  suite: 'cpp', timeout: 300)

executable('fiber-probe', 'fiber_probe.c', dependencies: native_support_dep)

foreach topic : ['processes', 'sources']
  program = executable(f'io_@topic@', 'io' / topic + '.c', dependencies: native_support_dep)
  test(topic, program, suite: 'io', timeout: 300)
endforeach

test('backend', executable('runtime_backend', 'runtime/backend.c',
    dependencies: [native_support_dep, filter_dep]),
  suite: 'runtime', timeout: 300)

# `deny-io-uring scripts/test` runs the suite as Docker would.
executable('deny-io-uring', 'deny_io_uring.c', dependencies: filter_dep)

# It forwards to liburing also in programs that load ringq later.
shared_module('stall', 'stall.c', build_by_default: false,
  link_args: ['-Wl,--no-as-needed', '-luring'])

job_fixture = static_library('job-fixture', 'work/job_fixture.c', dependencies: native_support_dep)
foreach topic : ['job_control', 'job_ids', 'job_model', 'job_resume', 'job_steps']
  program = executable('work_' + topic, 'work' / topic + '.c', link_with: job_fixture,
    dependencies: native_support_dep)
  test(topic, program, suite: 'work', timeout: 300)
endforeach

test('work', executable('scope_work', 'scope/work.c', 'work/batch_support.c',
    link_with: job_fixture, dependencies: native_support_dep),
  suite: 'scope', timeout: 300)

foreach topic : ['batch', 'batch_category', 'batch_identity', 'batch_isolation',
                 'batch_isolation_process', 'batch_output', 'batch_races']
  program = executable(f'work_@topic@', 'work' / topic + '.c', 'work/batch_support.c',
    dependencies: native_support_dep)
  test(topic, program, suite: 'work', timeout: 300)
endforeach

# It has copies of the reader and the unwinder, which the library does not export.
test('batch_replies', executable('work_batch_replies', 'work/batch_replies.c', 'work/batch_support.c',
    '../src/batch/isolation/reply.c', '../src/os/unwind.c', '../src/base/text.c',
    c_args: '-DRQ_HAS_LIBDW=@0@'.format(libdw_dep.found().to_int()), include_directories: '../src',
    dependencies: [native_support_dep, libdw_dep]),
  suite: 'work', timeout: 300)

subdir('ffrt')
subdir('guest')
subdir('priority')
subdir('observe')
subdir('stress')
subdir('faults')
