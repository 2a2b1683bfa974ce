# Each part of the page becomes a list of numbers that html.c includes as an array.
embed = find_program('embed.sh')
page_parts = {
  'markup': files('page.html'),
  'style': files('page.css'),
  'script': files('common.js', 'chart.js', 'flame.js', 'details.js', 'table.js', 'main.js'),
}
foreach name, inputs : page_parts
  reporter_sources += custom_target('page-' + name,
    input: inputs,
    output: name + '.h',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endforeach
