reporter_sources += files('debug_info.c', 'elf_file.c', 'symbols.c')
reporter_dependencies += [
  dependency('libdw', version: '>=0.171'),
  cc.find_library('stdc++'), # for its demangler
]
