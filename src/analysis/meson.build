reporter_sources += files('model.c')
