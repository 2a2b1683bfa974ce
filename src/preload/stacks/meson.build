library_sources += files(
  'cfi.c',
  'generated.c',
  'java.c',
  'key_cache.c',
  'native.c',
  'python.c',
  'python_api.c',
  'python_runtime.c',
  'script.c',
  'script_frames.c',
  'unwind.c',
)
