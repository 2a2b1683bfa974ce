reporter_sources += files('executable.c', 'host.c', 'ledger_find.c', 'nvml.c', 'process.c')
reporter_dependencies += [dependency('libelf'), cc.find_library('dl', required: false)]
