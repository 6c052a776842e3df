-- Run as a superuser, in any database, to make the issuer's role and its own database,
-- which holds quotas and each period's private key. Needs psql 15.
-- Running it again sets the password anew. The issuer makes its tables at its first start.
--
-- Whoever reads that database can forge tokens. Never give this login to the gateway.
\set ON_ERROR_STOP on
\getenv password HUSHBEAT_ISSUER_PASSWORD

-- Keep the password out of the server's log, even if a statement fails.
SET log_statement = 'none';
SET log_min_duration_statement = -1;
SET log_min_error_statement = 'panic';

SELECT 'CREATE ROLE hushbeat_issuer LOGIN' WHERE to_regrole('hushbeat_issuer') IS NULL \gexec
ALTER ROLE hushbeat_issuer PASSWORD :'password';

SELECT 'CREATE DATABASE hushbeat_issuer'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'hushbeat_issuer') \gexec
\connect hushbeat_issuer

BEGIN;
REVOKE ALL ON DATABASE hushbeat_issuer FROM PUBLIC;
GRANT CONNECT ON DATABASE hushbeat_issuer TO hushbeat_issuer;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE, CREATE ON SCHEMA public TO hushbeat_issuer;
COMMIT;
