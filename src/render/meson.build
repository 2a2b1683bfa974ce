reporter_sources += files('terminal.c', 'text.c')
reporter_sources += files('json.c', 'json_fields.c', 'json_writer.c')
reporter_sources += files('json_complete.c', 'json_decode.c', 'json_reader.c', 'saved_text.c')
reporter_dependencies += dependency('jansson', version: '>=2.11')
