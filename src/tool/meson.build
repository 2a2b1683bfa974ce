# The gpuleak command, which is also the reporter that the library starts.
#
# A folder includes only shared/ and those that are listed before it. scripts/check-layers holds
# that rule, and reads the order from here.
subdir('base')
subdir('model')
subdir('known')
subdir('symbols')
subdir('holders')
subdir('probe')
subdir('load')
subdir('trend')
subdir('judge')
subdir('check')
subdir('compare')
subdir('render')
subdir('watch')
subdir('cli')
