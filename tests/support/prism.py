"""Beam's options for streaming on a real Prism."""

import pytest

from hushbeat_pipelines.prism import find_prism


def prism_options():
    if not find_prism():
        pytest.skip("needs Prism: go install github.com/apache/beam/sdks/v2/go/cmd/prism@v2.78.0")
    return ["--streaming", "--runner=PrismRunner"]
