"""What the recorder assumes of the driver, where NVIDIA's documents are silent.

In the gpu suite this checks the assumptions. Elsewhere it checks that the stand-in shares them.
"""

import pytest
from scenarios import Program

pytestmark = [pytest.mark.quick, pytest.mark.asan, pytest.mark.old_glibc]

# An answer is 0 or 1 for no or yes, or the error of a call.
FACTS = {
    "look_ups": "is_the_export 1, instantiate_keeps_5_arguments 1, old_form_of_unknown_name 500",
    "after_reset": "is_active 0, allocation 709, same_context 1, earlier_retain_still_counts 1",
    "after_destroy": "registration 713, pool 0, mapping 0, range 0, graph 0, exec 0",
    "during_capture": "free_memory 0, limit 0, address_range 0, pool 900, graph_memory 0, "
    "relaxed_pool 0, free 900",
    "without_context": "free 0, free_async 201, free_host 0, event 0, stream 0",
}


@pytest.mark.parametrize("scenario", FACTS)
def test_what_the_driver_does(cuda, scenario):
    answers = Program(cuda, "facts").run(scenario, preload=False).stdout.splitlines()
    assert ", ".join(answers) == FACTS[scenario]
