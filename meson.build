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

# One message for all that is missing: under pip, it is the only part of the log that gets read.
missing = []
foreach header, package : {
  'uthash.h': 'uthash-dev',
  'CL/cl.h': 'opencl-c-headers',
  'elfutils/libdwfl.h': 'libdw-dev',
  'jansson.h': 'libjansson-dev',
}
  missing += cc.has_header(header) ? [] : [package]
endforeach
if get_option('python_package') and missing.length() > 0
  error('a build from source needs these packages (as Debian names them); a wheel needs none:', ' '.join(missing))
endif

is_wheel = get_option('python_package')
if is_wheel
  python = import('python').find_installation()
endif

subdir('src')

library = shared_library('gpuleak', library_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  c_args: library_c_args,
  link_args: library_link_args,
  gnu_symbol_visibility: 'hidden',
  install: true,
  # In a wheel the data folder is the environment's prefix. `pip install --target` drops its lib.
  install_dir: is_wheel ? get_option('datadir') / 'libexec' : get_option('libdir'),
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

if is_wheel
  subdir('src/python')
else
  meson.add_install_script('scripts/after-install', get_option('prefix') / get_option('libdir'))
  subdir('include')
  subdir('docs')
  subdir('tests')
endif
