import subprocess
import sys
import tomllib
from pathlib import Path


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    printed = subprocess.check_output([sys.executable, "-m", "hushbeat", "--version"], text=True)
    assert printed == f"hushbeat {project['version']}\n"
