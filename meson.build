project('gpuleak', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
fs = import('fs')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DGPULEAK_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wformat=2', '-Wvla', '-Wundef'),
  language: 'c',
)

includes = include_directories('src', 'include')

# Each folder adds its files to these lists. The targets stand here so that they are built side by
# side, at the top of the build folder.
library_sources = []
library_dependencies = []
reporter_sources = [] # all but main(), so that unit tests can link to them
reporter_dependencies = [cc.find_library('m'), dependency('threads')]
cli_sources = []

subdir('src')

library = shared_library('gpuleak', library_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  c_args: library_c_args,
  link_args: library_link_args,
  gnu_symbol_visibility: 'hidden',
  install: true,
)

reporter_core = declare_dependency(
  link_with: static_library('reporter', reporter_sources,
    include_directories: includes,
    dependencies: reporter_dependencies,
  ),
  include_directories: includes,
  dependencies: reporter_dependencies,
)

reporter = executable('gpuleak', cli_sources, dependencies: reporter_core, install: true)

meson.add_install_script('scripts/after-install', get_option('prefix') / get_option('libdir'))

subdir('include')
subdir('docs')
subdir('tests')
