-- Creates the database and grants the minimum that feedkeeper needs, on MySQL 8 and MariaDB.
-- Create the account first, with a password of your own:
--
--   CREATE USER 'feedkeeper'@'127.0.0.1' IDENTIFIED BY '...';
--
-- If the database is on another host, replace 127.0.0.1 with the address of feedkeeper's host.

CREATE DATABASE IF NOT EXISTS sports CHARACTER SET utf8mb4;

-- Always needed. DELETE is for the queue and feedkeeper's own tables. The feed deletes no rows.
GRANT SELECT, INSERT, UPDATE, DELETE ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- Needed for the first start, upgrades, `schema accept` and `schema widen`.
-- You can revoke these at other times.
GRANT CREATE, ALTER, INDEX ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- These features need more privileges:
--
--   Your own triggers on feed tables      TRIGGER. Without it, MySQL hides them from feedkeeper.
--                                         It then merges versions of a row that arrive together,
--                                         and your triggers see only the result.
--   [statistics]                          What your script uses, such as CREATE TEMPORARY TABLES
--                                         or EXECUTE.
--   [backup]                              See docs/backup.md.
