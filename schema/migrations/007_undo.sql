-- Feed tables that were dropped or emptied, and histories that have gone, until someone deals with it.
CREATE TABLE IF NOT EXISTS feedkeeper_losses (
  table_name VARCHAR(64) NOT NULL,
  kind VARCHAR(16) NOT NULL,
  noticed_at BIGINT NOT NULL,
  PRIMARY KEY (table_name, kind)
);

-- The columns that `schema accept` gave to the feed. Other added columns are the customer's own.
CREATE TABLE IF NOT EXISTS feedkeeper_accepted_columns (
  table_name VARCHAR(64) NOT NULL,
  column_name VARCHAR(64) NOT NULL,
  PRIMARY KEY (table_name, column_name)
);

-- How SQLite's history triggers know that a write is the feed's. It is 0 at every commit.
ALTER TABLE feedkeeper_backup ADD COLUMN feed_is_writing BIGINT NOT NULL DEFAULT 0;
