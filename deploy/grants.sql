-- The database, and the least that feedkeeper needs in it, for MySQL 8 and MariaDB.
-- Create the account first, with a password of your own:
--
--   CREATE USER 'feedkeeper'@'127.0.0.1' IDENTIFIED BY '...';
--
-- For a database on another server, write the receiver's address in place of 127.0.0.1.

CREATE DATABASE IF NOT EXISTS sports CHARACTER SET utf8mb4;

-- Every day. DELETE is for the queue and feedkeeper's own tables: the feed deletes no row.
GRANT SELECT, INSERT, UPDATE, DELETE ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- For the first start, an upgrade, `schema accept` and `schema widen`. May be revoked in between.
GRANT CREATE, ALTER, INDEX ON sports.* TO 'feedkeeper'@'127.0.0.1';

-- More is needed only for these:
--
--   Triggers of your own on feed tables   TRIGGER. Without it MySQL hides them, and versions of a
--                                         row that arrive together reach them as one.
--   [statistics]                          What your script uses, such as CREATE TEMPORARY TABLES
--                                         or EXECUTE.
--   [backup]                              See docs/backup.md.
