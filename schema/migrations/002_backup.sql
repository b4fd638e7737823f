-- One row: the backup settings in force, which every writer follows whatever its own settings say.
CREATE TABLE IF NOT EXISTS feedkeeper_backup (
  id BIGINT NOT NULL PRIMARY KEY,
  is_on BIGINT NOT NULL DEFAULT 0,
  feed_database VARCHAR(64) NOT NULL DEFAULT '',
  schema_name VARCHAR(64) NOT NULL,
  history TEXT NOT NULL,
  restoring BIGINT NOT NULL DEFAULT 0,
  resume_after_restore BIGINT NOT NULL DEFAULT 0
);

-- For each feed table: which triggers it should have, and how far its rows are copied.
CREATE TABLE IF NOT EXISTS feedkeeper_backup_tables (
  table_name VARCHAR(64) NOT NULL PRIMARY KEY,
  stamp BIGINT NOT NULL DEFAULT 0,
  design VARCHAR(64) NOT NULL DEFAULT '',
  phase VARCHAR(16) NOT NULL DEFAULT 'building',
  copied_to BIGINT,
  rows_copied BIGINT NOT NULL DEFAULT 0,
  rows_pruned BIGINT NOT NULL DEFAULT 0,
  pruned_before VARCHAR(19)
);
