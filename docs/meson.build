install_man(
  configure_file(
    input: 'gpuleak.1.in',
    output: 'gpuleak.1',
    configuration: {'VERSION': meson.project_version()},
  ),
)

install_data('completion.bash',
  rename: 'gpuleak',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
