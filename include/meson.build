install_headers('gpuleak.h')

import('pkgconfig').generate(
  name: 'gpuleak',
  description: 'Optional calls to the GPU leak detector: a header, with nothing to link',
  variables: ['preload=${prefix}' / get_option('libdir') / 'libgpuleak.so'],
)
