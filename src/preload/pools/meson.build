library_sources += files('blocks.c', 'pytorch.c')
