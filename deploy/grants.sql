-- Creates the database and grants the minimum that feedkeeper needs, on MySQL 8 and MariaDB.
-- Create the account first, with a password of your own:
--
--   CREATE USER 'feedkeeper'@'127.0.0.1' IDENTIFIED BY '...';
--
-- If the database is on another host, replace 127.0.0.1 with the address of feedkeeper's host.

CREATE DATABASE IF NOT EXISTS sports CHARACTER SET utf8mb4;

-- DELETE is for the queue, feedkeeper's own tables and the purges. The feed deletes no rows.
GRANT SELECT, INSERT, UPDATE, DELETE ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- For the first start, upgrades, `schema accept`, `schema widen`, and to create a lost table again.
GRANT CREATE, ALTER, INDEX ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- To see your own triggers on feed tables. Without it, feedkeeper has to assume that every table
-- has some, and loads more slowly.
GRANT TRIGGER ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- These features need more privileges:
--
--   [statistics]                 What your script uses, such as CREATE TEMPORARY TABLES or EXECUTE.
--   [backup]                     See docs/backup.md.
--   odds_after, history_after    On MariaDB they do better with PROCESS. See docs/purging.md.
