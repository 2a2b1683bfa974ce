reporter_sources += files(
  'diff.c',
  'distribution.c',
  'keys.c',
  'match.c',
  'merge.c',
  'merge_finish.c',
)
