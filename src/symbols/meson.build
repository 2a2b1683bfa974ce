reporter_sources += files('interleave.c')
