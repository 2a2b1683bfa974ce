reporter_sources += files('libraries.c')
