library_sources += files(
  'binding.c',
  'blind.c',
  'bracket.c',
  'bypass.c',
  'descriptors.c',
  'hook.c',
  'libc_descriptors.c',
  'libc_exec.c',
  'libc_signals.c',
  'loader.c',
  'rebind.c',
  'refusal.c',
)
