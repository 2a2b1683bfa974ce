reporter_sources += files('history.c', 'holders.c', 'json_fields.c', 'lives.c', 'model.c', 'names.c', 'sites.c')

jansson = dependency('jansson', version: '>=2.11')
reporter_dependencies += jansson

schema_writer = executable('report-schema',
  'json_schema.c', 'json_fields.c', 'model.c', '../base/memory.c',
  include_directories: includes,
  dependencies: jansson,
)
if meson.can_run_host_binaries()
  run_target('update-schema',
    command: [schema_writer, meson.project_source_root() / 'docs' / 'report.schema.json'],
  )
endif
