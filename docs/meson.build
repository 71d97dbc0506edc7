custom_target('reference',
  command: [python, '-B', files('../scripts/reference/generate.py'), '--out', '@OUTDIR@',
            '--version', meson.project_version()],
  output: ['man3', 'reference.md'],
  depfile: 'reference.d',
  install: true,
  install_dir: [get_option('mandir'), get_option('datadir') / 'doc/ringq'])

install_man('ringq.1', 'ringq-env.7')

# The README's links hold there too.
doc_dir = get_option('datadir') / 'doc/ringq'
install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: doc_dir)
install_subdir('.', install_dir: doc_dir / 'docs', strip_directory: true,
  exclude_files: ['meson.build', 'ringq.1', 'ringq-env.7', 'examples/meson.build'])
