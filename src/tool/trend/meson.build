reporter_sources += files('climb.c', 'containers.c', 'extent.c', 'rise.c', 'sampled.c')
