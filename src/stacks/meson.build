library_sources += files('cfi.c', 'key_cache.c', 'modules.c', 'native.c', 'unwind.c')
library_sources += files('java.c', 'python.c', 'python_runtime.c', 'script.c', 'script_frames.c')
