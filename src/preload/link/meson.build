library_sources += files('requests.c', 'spawn.c')
