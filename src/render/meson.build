reporter_sources += files('terminal.c', 'text.c')
