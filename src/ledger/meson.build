reporter_sources += files(
  'history.c',
  'reader.c',
  'reader_copy.c',
  'reader_follow.c',
  'reader_history.c',
  'reader_holders.c',
  'reader_notes.c',
  'reader_records.c',
  'reader_stacks.c',
)
