# Made at every build, which is quick, so that no list of headers has to be kept here.
custom_target('reference',
  command: [python, '-B', files('../scripts/reference/generate.py'), '--out', '@OUTDIR@',
            '--version', meson.project_version()],
  output: ['man3', 'reference.md'],
  build_always_stale: true,
  install: true,
  install_dir: [get_option('mandir'), get_option('datadir') / 'doc/ringq'])

install_man('ringq.1')
