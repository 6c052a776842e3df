-- Run as a superuser, in any database, to make the gateway's role and its own database,
-- which holds spent tokens and the issuer's public keys. Needs psql 15.
-- Running it again sets the password anew. The gateway makes its tables at its first start.
--
-- Never give this login to the issuer, or to anyone who has the issuer's.
\set ON_ERROR_STOP on
\getenv password HUSHBEAT_GATEWAY_PASSWORD

-- Keep the password out of the server's log, even if a statement fails.
SET log_statement = 'none';
SET log_min_duration_statement = -1;
SET log_min_error_statement = 'panic';

SELECT 'CREATE ROLE hushbeat_gateway LOGIN' WHERE to_regrole('hushbeat_gateway') IS NULL \gexec
ALTER ROLE hushbeat_gateway PASSWORD :'password';

SELECT 'CREATE DATABASE hushbeat_gateway'
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'hushbeat_gateway') \gexec
\connect hushbeat_gateway

BEGIN;
REVOKE ALL ON DATABASE hushbeat_gateway FROM PUBLIC;
GRANT CONNECT ON DATABASE hushbeat_gateway TO hushbeat_gateway;
REVOKE ALL ON SCHEMA public FROM PUBLIC;
GRANT USAGE, CREATE ON SCHEMA public TO hushbeat_gateway;
COMMIT;
