"""The cache of compiled kernels."""

import os
import subprocess
import sys

from tests.support import ROOT

STEP = "from producers.jit import step\n\n@step\ndef grow(number):\n    return number + {}\n"
KERNEL = """
from producers.jit import kernel
from upgraded.steps import grow

@kernel
def outer(number):
    return grow(number)
"""
CALL = "from upgraded.kernels import outer; print(outer(1), len(outer.stats.cache_hits))"


def test_a_kernel_is_cached_until_a_step_in_another_file_changes(tmp_path):
    (package := tmp_path / "upgraded").mkdir()
    (package / "kernels.py").write_text(KERNEL)
    plain = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_CACHE")}
    results = []
    for growth in (1, 1, 500):
        (package / "steps.py").write_text(STEP.format(growth))
        command = [sys.executable, "-c", CALL]
        results.append(subprocess.check_output(command, cwd=tmp_path, env=plain | {"PYTHONPATH": str(ROOT)}, text=True))
    assert results == ["2 0\n", "2 1\n", "501 0\n"]
