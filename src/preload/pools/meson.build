library_sources += files(
  'blocks.c',
  'cupy.c',
  'extension.c',
  'frameworks.c',
  'jax.c',
  'opencv.c',
  'pyopencl.c',
  'pytorch.c',
  'pytorch_autograd.c',
  'vtables.c',
)
