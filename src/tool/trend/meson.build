reporter_sources += files('floor.c', 'growth.c', 'sampled.c', 'trend.c', 'workload.c')
