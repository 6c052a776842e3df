"""Alembic's entry point. `hushbeat_releases.migrating` holds the transaction and the lock."""

from alembic import context

context.configure(transactional_ddl=True, **context.config.attributes)
context.run_migrations()
