"""What the corpus's GPU programs did on an NVIDIA GPU, judged again without one."""

import json
import lzma
from pathlib import Path

import pytest
from corpus import programs
from harness import Report

pytestmark = [pytest.mark.quick, pytest.mark.asan]


@pytest.mark.parametrize("program", programs("gpu"), ids=str)
def test_the_answer_to_a_recorded_history(gpuleak, program):
    recorded = Path(__file__).with_name("recorded") / f"{program.name}.json.xz"
    gpuleak.json_path.write_bytes(lzma.decompress(recorded.read_bytes()))
    run = gpuleak.run(gpuleak.build_dir / "tests" / "replay", gpuleak.json_path, preload=False)
    assert run.status == 0, run.stderr
    program.check_report(Report(json.loads(run.stdout)))
