import tomllib
from pathlib import Path

from support.commands import hushbeat


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert hushbeat("--version").stdout == f"hushbeat {project['version']}\n"
