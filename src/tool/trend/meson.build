reporter_sources += files('climb.c', 'extent.c', 'rise.c', 'sampled.c')
