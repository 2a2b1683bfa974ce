reporter_sources += files(
  'classify.c',
  'entries.c',
  'findings_faults.c',
  'findings_patterns.c',
  'footprint.c',
  'judge.c',
  'owners.c',
  'verdicts.c',
)
