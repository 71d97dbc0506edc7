ffrt_fixture = static_library('ffrt_fixture', 'fixture.c',
  dependencies: [ringq_ffrt_dep.partial_dependency(includes: true), test_support_dep])

foreach name : ['attributes', 'cancellation', 'handles', 'ordering', 'timeouts']
  test('ffrt/' + name,
    executable(name, name + '.c',
      link_with: ffrt_fixture,
      dependencies: [ringq_ffrt_dep, test_support_dep]),
    timeout: 120)
endforeach
