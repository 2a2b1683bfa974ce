library_sources += files(
  'arena.c',
  'clock.c',
  'elf_file.c',
  'elf_lookup.c',
  'elf_tables.c',
  'fork_guard.c',
  'libc.c',
  'lock.c',
  'modules.c',
  'patch.c',
  'startup.c',
)
