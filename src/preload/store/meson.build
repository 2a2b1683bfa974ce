library_sources += files('intern.c', 'writer.c')
