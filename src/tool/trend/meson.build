reporter_sources += files('climb.c', 'sampled.c', 'trend.c')
