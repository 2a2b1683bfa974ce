reporter_sources += files('climb.c', 'containers.c', 'extent.c', 'floor.c', 'rise.c', 'sampled.c')
