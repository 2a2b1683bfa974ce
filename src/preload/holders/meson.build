library_sources += files(
  'autograd.c',
  'globals.c',
  'graph.c',
  'holders.c',
  'labels.c',
  'locals.c',
  'orphans.c',
  'types.c',
  'walk.c',
)
