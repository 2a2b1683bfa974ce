reporter_sources += files('sampled.c', 'trend.c')
