reporter_sources += files(
  'gate.c',
  'gate_file.c',
  'pattern.c',
  'places.c',
  'suggest.c',
  'suppressions_apply.c',
  'suppressions_load.c',
  'suppressions_write.c',
  'text_file.c',
)
