jansson = dependency('jansson', version: '>=2.11')
reporter_dependencies += jansson

reporter_sources += files(
  'terminal.c', 'text.c', 'text_chart.c', 'text_footprint.c', 'text_page.c', 'text_sites.c',
  'text_stack.c', 'text_totals.c',
)

reporter_sources += files(
  'folded.c', 'html.c', 'html_data.c', 'metrics.c', 'saved_text.c', 'site_place.c',
  'json.c', 'json_complete.c', 'json_decode.c', 'json_fields.c', 'json_reader.c', 'json_writer.c',
)
subdir('page')

schema_writer = executable('report-schema',
  'json_schema.c', 'json_fields.c', '../analysis/model.c', '../symbols/memory.c',
  include_directories: includes,
  dependencies: jansson,
)
if meson.can_run_host_binaries()
  run_target('update-schema',
    command: [schema_writer, meson.project_source_root() / 'docs' / 'report.schema.json'],
  )
endif
