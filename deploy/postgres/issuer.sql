-- Run as a superuser, in any database, to make the issuer's role and its own database,
-- which holds quotas and each period's private key. Needs psql 15.
-- Running it again sets the password anew. The issuer makes its tables at its first start.
--
-- Whoever reads that database can forge tokens. Never give this login to the gateway.
\set ON_ERROR_STOP on
\getenv password HUSHBEAT_ISSUER_PASSWORD
\set role hushbeat_issuer
\ir own-database.psql
