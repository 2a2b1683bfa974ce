library_sources += files('api.c')
