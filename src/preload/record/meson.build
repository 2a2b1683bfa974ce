library_sources += files(
  'calls.c',
  'ended.c',
  'facts.c',
  'handles.c',
  'marks.c',
  'notes.c',
  'records.c',
  'sites.c',
  'threads.c',
)
