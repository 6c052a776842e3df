-- Run as a superuser, in an empty database for the published tables, before `hushbeat publish`.
-- Needs psql 15. Running it again sets the passwords anew.
--
-- Use another server than the store's. Transaction ids and pg_stat_database span a server, and
-- would show an analyst how the job cut its work, which the release guarantee does not cover.
\set ON_ERROR_STOP on
\getenv publisher_password HUSHBEAT_PUBLISHER_PASSWORD
\getenv analyst_password HUSHBEAT_ANALYST_PASSWORD

BEGIN;
-- Keep the passwords out of the server's log, even if a statement fails.
SET LOCAL log_statement = 'none';
SET LOCAL log_min_duration_statement = -1;
SET LOCAL log_min_error_statement = 'panic';

SELECT format('CREATE ROLE %I LOGIN', name)
FROM unnest(ARRAY['hushbeat_publisher', 'hushbeat_analyst']) AS name
WHERE to_regrole(name) IS NULL \gexec

ALTER ROLE hushbeat_publisher PASSWORD :'publisher_password';
-- However many analysts come, the publisher still finds a connection.
ALTER ROLE hushbeat_analyst PASSWORD :'analyst_password' CONNECTION LIMIT 50;
-- A forgotten transaction would hold up the column that a new dimension needs.
ALTER ROLE hushbeat_analyst SET idle_in_transaction_session_timeout = '1min';

REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
GRANT CONNECT ON DATABASE :"DBNAME" TO hushbeat_publisher, hushbeat_analyst;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE ON SCHEMA public TO hushbeat_publisher, hushbeat_analyst;
GRANT CREATE ON SCHEMA public TO hushbeat_publisher;
ALTER DEFAULT PRIVILEGES FOR ROLE hushbeat_publisher IN SCHEMA public
    GRANT SELECT ON TABLES TO hushbeat_analyst;

-- By default any login may store large objects, and take the lock that admits one publisher.
SELECT format('REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC', oid::regprocedure)
FROM pg_proc WHERE proname ~ '^(lo_creat|lo_from_bytea|pg_(try_)?advisory_(xact_)?lock)' \gexec
GRANT EXECUTE ON FUNCTION pg_try_advisory_xact_lock(int, int) TO hushbeat_publisher;
COMMIT;
