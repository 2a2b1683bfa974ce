reporter_sources += files(
  'descriptors.c',
  'gate_file.c',
  'ledger_report.c',
  'outputs.c',
  'path_pattern.c',
  'program.c',
  'prune.c',
  'report_file.c',
  'reports.c',
  'run_start.c',
  'sampler.c',
  'watch.c',
)
