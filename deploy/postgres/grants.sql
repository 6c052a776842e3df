-- Run as hushbeat_owner after `hushbeat init`, which makes or migrates the tables.
\set ON_ERROR_STOP on

BEGIN;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO hushbeat_job, hushbeat_reader;
-- The job adds rows and moves its position. It cannot touch a node, the lock or the budget
-- inherited, and as it owns no table it cannot drop the trigger that guards the nodes.
GRANT INSERT ON nodes, progress, gaps TO hushbeat_job;
GRANT UPDATE (next_span) ON progress TO hushbeat_job;
GRANT UPDATE (since, log_id) ON deployment TO hushbeat_job;
COMMIT;
