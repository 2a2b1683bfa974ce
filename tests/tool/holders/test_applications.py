"""Programs that were written without sight of the search. Each prints the name to be found."""

import subprocess


def test_each_application_gets_its_holder(gpuleak):
    program = gpuleak.compile("applications.cpp", "-O2", "-std=c++17", "-lOpenCL", "-pthread")
    names = subprocess.run([program, "list"], capture_output=True, text=True, check=True).stdout
    assert len(names.split()) == 20
    for name in names.split():
        run = gpuleak.run(program, name)
        expected, said = run.stdout.split()[1], run.report["diagnosis"][0]
        if expected == "lost":
            assert said.startswith(("Leak at ", "Leak: a cycle of shared_ptr")), said
        else:
            assert expected in run.report["sites"][0]["kept_by"][0]["path"], said
