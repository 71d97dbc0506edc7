tests_include = include_directories('..')

test_support = static_library('test_support',
  'backend.c', 'capture.c', 'child.c', 'gate.c', 'proc.c', 'random.c', 'suite.c', 'wait.c',
  include_directories: tests_include,
  dependencies: [cmocka_dep, threads_dep])

# Gives "support/support.h".
test_support_dep = declare_dependency(link_with: test_support,
  include_directories: tests_include,
  dependencies: [cmocka_dep, threads_dep])

native_support = static_library('native_support', 'channel.c', 'fibers.c', 'native.c',
  dependencies: [test_support_dep, ringq_dep])

# Gives "support/native.h", and links ringq.
native_support_dep = declare_dependency(link_with: native_support,
  dependencies: [test_support_dep, ringq_dep])

# Gives "support/filter.h".
filter_dep = declare_dependency(
  link_with: static_library('filter', 'filter.c',
    include_directories: tests_include, dependencies: seccomp_dep),
  include_directories: tests_include,
  dependencies: seccomp_dep)
