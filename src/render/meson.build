reporter_sources += files('terminal.c', 'text.c')
reporter_sources += files('json.c', 'json_fields.c', 'json_writer.c')
reporter_dependencies += dependency('jansson', version: '>=2.11')
