reporter_sources += files(
  'diff.c', 'diff_text.c', 'distribution.c', 'keys.c', 'listing.c', 'match.c',
  'merge.c', 'merge_finish.c', 'merge_names.c', 'merge_text.c',
)
