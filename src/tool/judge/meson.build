reporter_sources += files(
  'classify.c',
  'entries.c',
  'footprint.c',
  'holds.c',
  'judge.c',
  'order.c',
  'owners.c',
  'patterns.c',
  'verdicts.c',
)
