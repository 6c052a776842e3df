-- Run as a superuser, in any database, to make the gateway's role and its own database,
-- which holds spent tokens and the issuer's public keys. Needs psql 15.
-- Running it again sets the password anew. The gateway makes its tables at its first start.
--
-- Never give this login to the issuer, or to anyone who has the issuer's.
\set ON_ERROR_STOP on
\getenv password HUSHBEAT_GATEWAY_PASSWORD
\set role hushbeat_gateway
\ir own-database.psql
