reporter_sources += files(
  'changes.c',
  'diff.c',
  'distribution.c',
  'keys.c',
  'match.c',
  'merge.c',
  'merge_finish.c',
)
