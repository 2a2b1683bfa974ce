reporter_sources += files('climb.c', 'rise.c', 'sampled.c')
