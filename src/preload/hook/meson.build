library_sources += files('binding.c', 'blind.c', 'hook.c', 'loader.c')
