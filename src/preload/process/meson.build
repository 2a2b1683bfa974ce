library_sources += files('bare_report.c', 'launch.c', 'lifecycle.c', 'snapshot_signal.c')
