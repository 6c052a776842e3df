"""Which password a PostgreSQL target is given, and how a follower gets its lock back."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psycopg
import pytest

import hushbeat
from support.chains import DAY
from support.plans import DAY_ONE
from support.processes import wait_for
from support.publishing import Feed, exported, published


@pytest.fixture
def guarded(postgres, monkeypatch):
    """Makes databases, and gives their address for a new user whose password is `secret`."""
    user, rules = f"user_{secrets.token_hex(4)}", postgres.folder / "data" / "pg_hba.conf"
    rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD 'secret'")
        admin.execute("SELECT pg_reload_conf()")
    for name in ("PGPASSWORD", "PGPASSFILE", "HUSHBEAT_TARGET_PASSWORD"):
        monkeypatch.delenv(name, raising=False)
    return lambda: postgres.create_database().replace("postgres@", f"{user}@")


@pytest.mark.parametrize("source", ["HUSHBEAT_TARGET_PASSWORD", "PGPASSFILE"])
def test_the_stores_password_is_not_sent_to_another_login(
    source, guarded, postgres_url, feed, tmp_path, monkeypatch
):
    target = guarded()
    with Feed.create(postgres_url, feed.store.lock).store:
        monkeypatch.setenv("PGPASSWORD", "secret")
    with pytest.raises(hushbeat.UserError, match=r"no password.*HUSHBEAT_TARGET_PASSWORD"):
        hushbeat.publish(postgres_url, target)

    passwords = tmp_path / "pgpass"
    passwords.write_text("*:*:*:*:secret\n")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSWORD", "the store's")
    monkeypatch.setenv(source, str(passwords) if source == "PGPASSFILE" else "secret")
    assert hushbeat.publish(postgres_url, target) == 0


def test_pgpassword_serves_a_target_if_it_is_no_other_logins(guarded, feed, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    assert hushbeat.publish(feed.address, guarded()) == 0
    with Feed.create(guarded(), feed.store.lock).store as store:
        assert hushbeat.publish(store.address, guarded()) == 0


def test_a_follower_waits_for_the_lock_of_its_lost_session(postgres, postgres_url, feed, caplog):
    database, stop = postgres_url.rsplit("/", 1)[1], Event()
    hushbeat.publish(feed.address, postgres_url)

    def until(condition, what):
        wait_for(lambda: following.done() or condition(), what)
        assert not following.done(), following.exception()

    with (
        psycopg.connect(postgres.url(), autocommit=True) as admin,
        psycopg.connect(postgres_url, autocommit=True) as lingering,
        ThreadPoolExecutor() as pool,
    ):
        following = pool.submit(
            hushbeat.publish, feed.address, postgres_url, follow=True, stop=stop
        )
        try:
            feed.until(DAY_ONE + DAY)
            until(lambda: published(postgres_url) == exported(feed.address), "the first day")
            # The server's side of a cut connection lives on, as this session does, with the lock.
            admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
            lingering.execute(
                """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                WHERE datname = current_database() AND pid <> pg_backend_pid()"""
            )
            lingering.execute(
                "SELECT pg_advisory_lock(hashtext('hushbeat publish'), hashtext('public'))"
            )
            feed.until(DAY_ONE + 2 * DAY)
            until(lambda: "Cannot publish to" in caplog.text, "the loss")
            admin.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
            until(lambda: "is still locked" in caplog.text, "the wait")
            lingering.close()
            until(lambda: published(postgres_url) == exported(feed.address), "the second day")
        finally:
            stop.set()
    assert following.result() > 0
