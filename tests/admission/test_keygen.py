"""`hushbeat keygen --gateway`, and that the two kinds of key are not taken for each other."""

import pytest

from hushbeat import UserError
from hushbeat_schemas.key_files import create_key, load_gateway_key, load_key
from support.commands import hushbeat


def test_it_prints_the_line_to_pin_and_keeps_the_secret(tmp_path):
    path = tmp_path / "gateway.key"
    done = hushbeat("keygen", "--gateway", path)
    assert done.stdout == f"{load_gateway_key(path).public}\n"
    assert "SECRET" not in done.stdout + done.stderr + repr(load_gateway_key(path))
    assert path.stat().st_mode & 0o777 == 0o600
    assert "never overwritten" in hushbeat("keygen", "--gateway", path, status=2).stderr
    with pytest.raises(UserError, match="a gateway's key"):
        load_key(path)
    create_key(tmp_path / "leader.key")
    with pytest.raises(UserError, match=r"an aggregator's key.*--gateway"):
        load_gateway_key(tmp_path / "leader.key")
