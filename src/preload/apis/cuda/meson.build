# Only the headers: the library must load where there is no GPU software at all.
toolkit_folders = [get_option('toolkit_include')]
if get_option('toolkit_include') == ''
  nvcc = find_program('nvcc', required: false)
  toolkit_folders = nvcc.found() ? [fs.parent(fs.parent(nvcc.full_path())) / 'include'] : []
  toolkit_folders += ['/usr/local/cuda/include', '/opt/cuda/include', '']
  # pip has put NVIDIA's own wheels of the headers into the build's environment.
  if is_wheel
    toolkit_folders += run_command(find_program('python3', native: true), '-c',
      'import nvidia; print(*(folder + "/cu13/include" for folder in nvidia.__path__), sep="\\n")',
      check: false).stdout().strip().split('\n')
  endif
endif

has_cuda = false
foreach folder : get_option('cuda').disabled() ? [] : toolkit_folders
  toolkit_args = folder in ['', '/usr/include', '/include'] ? [] : ['-isystem', folder]
  if not has_cuda and cc.compiles('''#include <cuda.h>
      #include <cuda_runtime_api.h>
      _Static_assert(CUDA_VERSION >= 11040, "too old");''',
      args: toolkit_args, name: 'CUDA 11.4 or later ' + folder)
    has_cuda = true
    library_dependencies += declare_dependency(compile_args: toolkit_args + ['-DWITH_CUDA'])
  endif
endforeach

if has_cuda
  library_sources += files(
    'arrays.c',
    'contexts.c',
    'copies.c',
    'graph_use.c',
    'graphs.c',
    'launches.c',
    'lookup.c',
    'memory.c',
    'objects.c',
    'old_drivers.c',
    'overheads.c',
    'runtime.c',
    'signatures.c',
    'unknown_forms.c',
    'wrappers.c',
  )
elif get_option('cuda').enabled()
  error('cuda.h of CUDA 11.4 or later was not found: name its folder with -Dtoolkit_include=')
endif
summary('CUDA', has_cuda, bool_yn: true)
