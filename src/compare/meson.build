reporter_sources += files('diff.c', 'diff_text.c', 'keys.c', 'listing.c', 'match.c')
