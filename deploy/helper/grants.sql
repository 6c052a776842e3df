-- Run as helper_owner after `hushbeat init --shares`, which makes or migrates the tables.
\set ON_ERROR_STOP on

BEGIN;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO helper_service;
-- It adds rows and moves its position. It cannot touch a node, the lock or the budget inherited.
GRANT INSERT ON nodes, progress, gaps TO helper_service;
GRANT UPDATE (next_span) ON progress TO helper_service;
GRANT UPDATE (since, log_id) ON deployment TO helper_service;
-- It notes what was asked of each report, and forgets that at the report's last deadline.
GRANT INSERT, DELETE ON verified TO helper_service;
GRANT UPDATE (clock_ms, sealed_until) ON verification TO helper_service;
COMMIT;
