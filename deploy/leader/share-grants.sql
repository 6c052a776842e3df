-- Run as hushbeat_owner after `hushbeat init --shares`. The job gets what it has on the releases.
\set ON_ERROR_STOP on

BEGIN;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO hushbeat_job;
GRANT INSERT ON nodes, progress, gaps TO hushbeat_job;
GRANT UPDATE (next_span) ON progress TO hushbeat_job;
GRANT UPDATE (since, log_id) ON deployment TO hushbeat_job;
COMMIT;
