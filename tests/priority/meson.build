# scripts/test-vm lets no test of this suite skip.
priority_support = static_library('priority_support', 'arena.c', 'standing.c',
  dependencies: native_support_dep)

foreach topic : ['budget', 'cleanup', 'cpus', 'doctor', 'inheritance', 'nice', 'weights']
  program = executable('priority_' + topic, topic + '.c',
    link_with: priority_support,
    dependencies: native_support_dep)
  test(topic, program, suite: 'priority', timeout: 300,
    env: {'RINGQ_TOOL': ringq_tool.full_path()}, depends: ringq_tool)
endforeach

foreach topic : ['ffrt_shares', 'preemption']
  test(topic, executable('priority_' + topic, topic + '.c', link_with: priority_support,
      dependencies: [native_support_dep, ringq_ffrt_dep]),
    suite: 'priority', timeout: 300)
endforeach
