reporter_sources += files('model.c')
reporter_sources += files('analysis.c')
reporter_sources += files(
  'trend.c',
  'trend_floor.c',
  'trend_gauge.c',
  'trend_growth.c',
  'trend_merge.c',
  'trend_workload.c',
)
