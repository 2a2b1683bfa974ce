library_sources += files('api.c', 'bare_report.c', 'load_and_exit.c')
