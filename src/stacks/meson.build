library_sources += files('cfi.c', 'modules.c', 'native.c', 'unwind.c')
library_sources += files('script.c')
