foreach topic : ['diagnosis', 'limits', 'stats', 'trace_file']
  test(topic, executable('observe_' + topic, topic + '.c', dependencies: native_support_dep),
    suite: 'observe', timeout: 300)
endforeach

# For formats.py, which CI runs. A set-id program takes only absolute paths to its libraries.
executable('subject', 'subject.c', dependencies: native_support_dep,
  build_rpath: meson.project_build_root() / 'src')
