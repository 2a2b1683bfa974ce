# Each NAME_test.c is a program that exits with 0 when it passes. test_unit.py runs them.
unit_tests = run_command('find', meson.current_source_dir(), '-name', '*_test.c', check: true)
foreach path : unit_tests.stdout().split('\n')
  if path != ''
    executable(fs.stem(path), path, dependencies: reporter_core)
  endif
endforeach

executable('replay', 'corpus/replay.c', dependencies: reporter_core)
