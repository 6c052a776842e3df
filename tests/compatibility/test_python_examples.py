"""Programs written from a released manual keep running."""

import re
import shutil
from pathlib import Path

import pytest

from support.commands import python

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.mark.parametrize("page", sorted(HERE.glob("python-examples-*.md")), ids=lambda p: p.stem)
def test_the_released_examples_run_in_order(page, tmp_path):
    (tmp_path / "examples/plans").mkdir(parents=True)
    shutil.copy(HERE.parents[1] / "examples/plans/study.toml", tmp_path / "examples/plans")
    programs = re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    assert programs
    for code in programs:
        done = python(code, tmp_path)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert done.stdout, code
