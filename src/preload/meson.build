# All that runs inside the user's process. It links only libc.
#
# A folder includes only shared/ and those that are listed before it. scripts/check-layers holds
# that rule, and reads the order from here.
subdir('base')
subdir('store')
subdir('stacks')
subdir('record')
subdir('process')
subdir('hook')
subdir('apis')
subdir('holders')
subdir('pools')
subdir('entry')

cc.has_header('uthash.h', required: true)

# Both are part of libc from glibc 2.34 on.
library_dependencies += [cc.find_library('dl', required: false), dependency('threads')]

# The unwinder starts in our own frames, so they need unwind tables. Without a PLT, no first call
# goes through the loader, which needs kilobytes of a thread's stack. The exit handler is never
# taken back, so the library must stay loaded.
library_c_args = ['-fasynchronous-unwind-tables', '-fno-plt']
library_link_args = ['-Wl,-z,now', '-Wl,-z,nodelete', '-Wl,--eh-frame-hdr']

# A recorded call passes through a dozen small files. Inlining across them saves a third of its cost.
# Vector loads of fields that were just stored one by one would only stall.
if cc.get_id() == 'gcc' and get_option('optimization') != '0' and cc.has_link_argument('-flto')
  library_c_args += ['-flto', '-fno-tree-vectorize']
  library_link_args += ['-flto', '-flto-partition=one']
endif
