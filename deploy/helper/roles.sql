-- Run as a superuser, in the share store's own empty database, before `hushbeat init --shares`.
-- Needs psql 15. Running it again sets the passwords anew.
--
-- There is no role for readers: a share store holds exact counts, and nothing to read alone.
\set ON_ERROR_STOP on
\getenv owner_password HELPER_OWNER_PASSWORD
\getenv service_password HELPER_SERVICE_PASSWORD

BEGIN;
-- Keep the passwords out of the server's log, even if a statement fails.
SET LOCAL log_statement = 'none';
SET LOCAL log_min_duration_statement = -1;
SET LOCAL log_min_error_statement = 'panic';

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['helper_owner', 'helper_service']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE helper_owner PASSWORD :'owner_password';
ALTER ROLE helper_service PASSWORD :'service_password';

REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"DBNAME" TO helper_owner, helper_service;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE ON SCHEMA public TO helper_owner, helper_service;
GRANT CREATE ON SCHEMA public TO helper_owner;
COMMIT;
