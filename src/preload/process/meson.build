library_sources += files(
  'children.c',
  'command.c',
  'launch.c',
  'lifecycle.c',
  'preloadable.c',
  'raw_child.c',
  'reporter.c',
  'snapshot_signal.c',
  'spawn.c',
  'streams.c',
)
