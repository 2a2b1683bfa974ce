reporter_sources += files('model.c')
reporter_sources += files('analysis.c')
