-- Run as a superuser, in the store's own empty database, before `hushbeat init`. Needs psql 15.
-- Running it again sets the passwords anew. The roles are shared by all stores on the server.
--
-- hushbeat_reader is for the operator's own dashboard, exports and backups. Never give it to an
-- analyst: it sees the order of rows and system columns such as xmin, which the release guarantee
-- does not cover.
\set ON_ERROR_STOP on
\getenv owner_password HUSHBEAT_OWNER_PASSWORD
\getenv job_password HUSHBEAT_JOB_PASSWORD
\getenv reader_password HUSHBEAT_READER_PASSWORD

BEGIN;
-- Keep the passwords out of the server's log, even if a statement fails.
SET LOCAL log_statement = 'none';
SET LOCAL log_min_duration_statement = -1;
SET LOCAL log_min_error_statement = 'panic';

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['hushbeat_owner', 'hushbeat_job', 'hushbeat_reader']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE hushbeat_owner PASSWORD :'owner_password';
ALTER ROLE hushbeat_job PASSWORD :'job_password';
-- However many readers come, the job still finds a connection.
ALTER ROLE hushbeat_reader PASSWORD :'reader_password' CONNECTION LIMIT 50;

REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"DBNAME" TO hushbeat_owner, hushbeat_job, hushbeat_reader;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE ON SCHEMA public TO hushbeat_owner, hushbeat_job, hushbeat_reader;
GRANT CREATE ON SCHEMA public TO hushbeat_owner;
COMMIT;
