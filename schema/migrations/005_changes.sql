-- What each daemon asks of the change log. The row with an empty node is in force, and the log is
-- off without it. Empty table_names mean all tables.
CREATE TABLE IF NOT EXISTS feedkeeper_change_settings (
  node VARCHAR(64) NOT NULL PRIMARY KEY,
  table_names TEXT NOT NULL,
  keep_ms BIGINT NOT NULL
);

-- Entries are numbered without gaps. A row holds some of one transaction's, up to number seq.
-- A reset holds none, and says that what came before it does not lead to the tables' contents.
CREATE TABLE IF NOT EXISTS feedkeeper_change_log (
  seq BIGINT NOT NULL PRIMARY KEY,
  tag BIGINT NOT NULL,
  written_at BIGINT NOT NULL,
  is_reset BIGINT NOT NULL,
  entries BIGINT NOT NULL,
  bytes BIGINT NOT NULL,
  table_names TEXT NOT NULL,
  match_ids MEDIUMTEXT NOT NULL,
  body MEDIUMTEXT NOT NULL,
  UNIQUE (is_reset, seq)
);

-- The rows of feedkeeper_change_log that have entries for a match.
CREATE TABLE IF NOT EXISTS feedkeeper_change_matches (
  match_id BIGINT NOT NULL,
  seq BIGINT NOT NULL,
  PRIMARY KEY (match_id, seq)
);
