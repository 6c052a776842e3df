"""The store behind a real PgBouncer."""

import numpy as np
import psycopg
import pytest

from hushbeat import UserError, read_releases
from hushbeat_releases.store import Store
from support.plans import DAY_ONE, make_lock
from support.postgres import running_pgbouncer
from support.stores import write_period

pytestmark = pytest.mark.service

NOTE_THE_SETTING = """
CREATE TABLE seen (setting text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON nodes INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION note();
"""


@pytest.mark.parametrize(
    ("pool_mode", "default", "at_commit"),
    [
        ("session", "off", "on"),
        ("transaction", "off", "on"),
        ("transaction", "remote_apply", "remote_apply"),
    ],
)
def test_it_works_and_commits_synchronously(postgres, postgres_url, pool_mode, default, at_commit):
    with (
        psycopg.connect(postgres_url, autocommit=True) as direct,
        running_pgbouncer(postgres, pool_mode) as port,
    ):
        direct.execute(f"ALTER DATABASE {direct.info.dbname} SET synchronous_commit = {default}")
        url = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        with Store.create(url, make_lock()) as one, Store(url, writable=True) as two:
            direct.execute(NOTE_THE_SETTING)
            one.begin(DAY_ONE)
            # The driver would prepare a statement at its sixth use, under a name that both share.
            for windows in range(1, 21):
                write_period((one, two)[windows % 2], DAY_ONE, np.zeros((windows, 8), np.int64))
        assert direct.execute("SELECT DISTINCT setting FROM seen").fetchall() == [(at_commit,)]
        assert read_releases(url) == read_releases(postgres_url)
        assert len(read_releases(url, cohort="a")) == 2 * 20
        with Store(url) as reader, pytest.raises(UserError, match="read-only"):
            write_period(reader, DAY_ONE, np.zeros((21, 8), np.int64))
        with psycopg.connect(url) as next_client:
            settings = "SELECT current_setting('synchronous_commit'), current_setting(%s)"
            assert next_client.execute(settings, ["transaction_read_only"]).fetchone() == (
                default,
                "off",
            )
