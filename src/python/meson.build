# The Python package: a thin layer over gpuleak.h and the command.
python.install_sources(
  'gpuleak/__init__.py',
  'gpuleak/__main__.py',
  'gpuleak/_check.py',
  'gpuleak/_children.py',
  'gpuleak/_command.py',
  'gpuleak/_handles.py',
  'gpuleak/_leftovers.py',
  'gpuleak/_library.py',
  'gpuleak/_pytest_again.py',
  'gpuleak/_pytest_checker.py',
  'gpuleak/_pytest_results.py',
  'gpuleak/notebook.py',
  'gpuleak/py.typed',
  'gpuleak/pytest_plugin.py',
  subdir: 'gpuleak',
)

install_data('../../include/gpuleak.h', install_dir: get_option('datadir') / 'include')

if get_option('licences') != ''
  install_subdir(get_option('licences'), install_dir: get_option('datadir') / 'share' / 'licenses')
endif
