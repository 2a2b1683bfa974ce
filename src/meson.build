subdir('shared')
subdir('preload')
subdir('tool')
