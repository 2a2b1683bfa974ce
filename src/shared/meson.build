shared_sources = files('history.c', 'options.c')
library_sources += shared_sources
reporter_sources += shared_sources
