import pytest


@pytest.fixture(params=["passes", "prism"])
def way(request):
    """The last arguments of `hushbeat run`, for each way of running."""
    from support.prism import prism_options

    return [] if request.param == "passes" else ["--shards", "2", "--", *prism_options()]
