custom_target('reference',
  command: [python, '-B', files('../scripts/reference/generate.py'), '--out', '@OUTDIR@',
            '--version', meson.project_version()],
  output: ['man3', 'reference.md'],
  depfile: 'reference.d',
  install: true,
  install_dir: [get_option('mandir'), get_option('datadir') / 'doc/ringq'])

install_man('ringq.1')
