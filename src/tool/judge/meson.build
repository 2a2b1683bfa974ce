reporter_sources += files(
  'classify.c',
  'entries.c',
  'footprint.c',
  'holds.c',
  'judge.c',
  'limits.c',
  'order.c',
  'owners.c',
  'patterns.c',
  'reserves.c',
  'sources.c',
  'verdicts.c',
)
