-- Run as a superuser after roles.sql, to make the database of the leader's share store. Another
-- name goes in `--set shares=NAME`. Running it again changes nothing.
--
-- The reader's role is left out: a share store holds exact counts, and the dashboard needs none.
\set ON_ERROR_STOP on
\if :{?shares}
\else
\set shares hushbeat_shares
\endif

SELECT format('CREATE DATABASE %I', :'shares')
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'shares') \gexec
\connect :shares

BEGIN;
REVOKE ALL ON DATABASE :"shares" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"shares" TO hushbeat_owner, hushbeat_job;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE ON SCHEMA public TO hushbeat_owner, hushbeat_job;
GRANT CREATE ON SCHEMA public TO hushbeat_owner;
COMMIT;
