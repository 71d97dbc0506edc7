foreach topic : ['deadlock', 'diagnosis', 'limits', 'stats', 'trace_file']
  test(topic, executable('observe_' + topic, topic + '.c', dependencies: native_support_dep),
    suite: 'observe', timeout: 300)
endforeach

test('metrics', executable('observe_metrics', 'metrics.c', '../work/batch_support.c',
    '../work/job_fixture.c', dependencies: native_support_dep),
  suite: 'observe', timeout: 300)

# For formats.py, which CI runs. A set-id program takes only absolute paths to its libraries.
executable('subject', 'subject.c', dependencies: native_support_dep,
  build_rpath: meson.project_build_root() / 'src')

# For inspection.py, which CI runs too.
foreach name, flag : {'stuck': '-fomit-frame-pointer', 'stuck_framed': '-fno-omit-frame-pointer'}
  executable(name, 'stuck.c', c_args: ['-O2', flag], dependencies: ringq_dep,
    build_rpath: meson.project_build_root() / 'src')
endforeach
