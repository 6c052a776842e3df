import pytest

from support.c_library import make


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """A folder for `make` to build in."""
    return tmp_path_factory.mktemp("c")


@pytest.fixture(scope="session")
def library(build):
    make("all", build)
    return build / "libhushbeat.a"
