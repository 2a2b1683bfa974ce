reporter_sources += files(
  'clock.c',
  'figures.c',
  'key_index.c',
  'memory.c',
  'pattern.c',
  'ranges.c',
  'saved_text.c',
  'stream.c',
  'suggest.c',
  'terminal.c',
)
