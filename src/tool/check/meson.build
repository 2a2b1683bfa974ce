reporter_sources += files(
  'call_sites.c',
  'gate.c',
  'suppressions_apply.c',
  'suppressions_load.c',
  'suppressions_write.c',
)
