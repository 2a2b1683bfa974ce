library_sources += files('intern.c', 'requests.c', 'store.c', 'writer.c')
