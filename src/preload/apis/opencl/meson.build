# Only the headers: the library must load where there is no GPU software at all.
library_dependencies += dependency('OpenCL', required: false).partial_dependency(
  compile_args: true,
  includes: true,
)
cc.has_header('CL/cl.h', dependencies: library_dependencies, required: true)

library_sources += files('objects.c', 'wrappers.c')
