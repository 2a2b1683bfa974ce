shared_sources = files('history.c', 'ledger_file.c', 'options.c')
library_sources += shared_sources
reporter_sources += shared_sources
