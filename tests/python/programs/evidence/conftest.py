import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).with_name("site-packages")))


@pytest.fixture(autouse=True)
def count_runs(request):
    with open("runs.txt", "a") as file:
        print(request.node.name, file=file)
