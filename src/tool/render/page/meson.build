# Each part of the page becomes a list of numbers that html.c includes as an array.
embed = find_program('embed.sh')
page_parts = {
  'markup': files('page.html'),
  'style': files('page.css', 'charts.css', 'account.css'),
  'script': files(
    'common.js',
    'sites.js',
    'history.js',
    'series.js',
    'plot.js',
    'chart.js',
    'account.js',
    'flame.js',
    'details.js',
    'table.js',
    'summary.js',
    'footprint.js',
    'main.js',
  ),
}
foreach name, inputs : page_parts
  reporter_sources += custom_target('page-' + name,
    input: inputs,
    output: name + '.h',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endforeach
