from itertools import count

import pytest

from support.secure import SecureTrial, Turn

_TURNS = count()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """An exact deployment over HTTPS, with its helper running."""
    trial = SecureTrial(tmp_path_factory.mktemp("secure"), tls=True)
    trial.mark(0)
    with trial.helper():
        yield trial


@pytest.fixture
def turn(shared):
    return Turn(shared, next(_TURNS))
