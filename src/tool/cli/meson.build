# The way from the program to its library is relative, so that an installed tree can be moved.
prefix = get_option('prefix')
bindir = get_option('bindir')
libdir = get_option('libdir')
if fs.is_absolute(bindir) or fs.is_absolute(libdir)
  libdir_from_bindir = prefix / libdir
else
  steps_up = []
  foreach part : bindir.split('/')
    steps_up += '..'
  endforeach
  libdir_from_bindir = '/'.join(steps_up) / libdir
endif
install_paths = configuration_data()
install_paths.set_quoted('LIBDIR_FROM_BINDIR', libdir_from_bindir)
configure_file(output: 'install_paths.h', configuration: install_paths)

cli_sources += files(
  'child.c',
  'command.c',
  'diff.c',
  'doctor.c',
  'doctor_drivers.c',
  'doctor_program.c',
  'doctor_setup.c',
  'earlier_reports.c',
  'inputs.c',
  'library_path.c',
  'main.c',
  'report.c',
  'run.c',
  'screen.c',
  'snapshot.c',
  'suppress.c',
  'target.c',
  'top.c',
  'top_table.c',
  'outcomes.c',
  'view.c',
  'witness.c',
)
