-- Times are milliseconds since 1970, by the database's clock.

-- One row. Every feed or statistics transaction updates it first, so only one runs at a time.
CREATE TABLE IF NOT EXISTS feedkeeper_turn (
  id BIGINT NOT NULL PRIMARY KEY,
  turns BIGINT NOT NULL DEFAULT 0,
  paused BIGINT NOT NULL DEFAULT 0,
  schema_changes BIGINT NOT NULL DEFAULT 0,
  changed_at BIGINT,
  reserved_on TEXT,
  reserved_by BIGINT,
  reserved_until BIGINT
);

INSERT INTO feedkeeper_turn (id) VALUES (1);

-- Files whose rows are committed, until they have safely left the inbox.
CREATE TABLE IF NOT EXISTS feedkeeper_batches (
  node VARCHAR(64) NOT NULL,
  batch BIGINT NOT NULL,
  files MEDIUMTEXT NOT NULL,
  PRIMARY KEY (node, batch)
);

-- Each daemon's last batch. Its data folder has the number too, so an older dump gives itself away.
CREATE TABLE IF NOT EXISTS feedkeeper_checkpoints (
  node VARCHAR(64) NOT NULL PRIMARY KEY,
  batch BIGINT NOT NULL,
  loaded_until BIGINT NOT NULL
);

-- Each daemon that has used this database, with those of its settings that bind every writer.
CREATE TABLE IF NOT EXISTS feedkeeper_nodes (
  node VARCHAR(64) NOT NULL PRIMARY KEY,
  host VARCHAR(255) NOT NULL,
  inbox TEXT NOT NULL,
  version VARCHAR(32) NOT NULL,
  seen_at BIGINT NOT NULL,
  alive_since BIGINT,
  boot_id VARCHAR(255),
  inbox_id VARCHAR(64),
  wants_backup BIGINT NOT NULL DEFAULT 0,
  tracked TEXT
);

-- How far each unfinished chunked import has come.
CREATE TABLE IF NOT EXISTS feedkeeper_imports (
  digest VARCHAR(64) NOT NULL PRIMARY KEY,
  path TEXT NOT NULL,
  records_done BIGINT NOT NULL,
  updated_at BIGINT NOT NULL
);

-- What the feed has sent that no column holds.
CREATE TABLE IF NOT EXISTS feedkeeper_drift (
  kind VARCHAR(16) NOT NULL,
  table_name VARCHAR(255) NOT NULL,
  name VARCHAR(255) NOT NULL,
  sightings BIGINT NOT NULL,
  first_seen BIGINT NOT NULL,
  last_seen BIGINT NOT NULL,
  first_file TEXT NOT NULL,
  sample TEXT NOT NULL,
  PRIMARY KEY (kind, table_name, name)
);

-- Tables outside the catalog that an operator has allowed the feed to write.
CREATE TABLE IF NOT EXISTS feedkeeper_accepted_tables (
  table_name VARCHAR(64) NOT NULL PRIMARY KEY
);

-- Rows of tracked tables that changed since the statistics script last succeeded.
CREATE TABLE IF NOT EXISTS feedkeeper_changes (
  table_name VARCHAR(64) NOT NULL,
  record_id BIGINT NOT NULL,
  PRIMARY KEY (table_name, record_id)
);

-- One row: how the statistics script last ran, and when it may run again.
CREATE TABLE IF NOT EXISTS feedkeeper_statistics (
  id BIGINT NOT NULL PRIMARY KEY,
  runs BIGINT NOT NULL DEFAULT 0,
  succeeded_at BIGINT,
  duration_ms BIGINT,
  failures BIGINT NOT NULL DEFAULT 0,
  failure TEXT,
  not_before BIGINT NOT NULL DEFAULT 0,
  started_on TEXT,
  started_by BIGINT,
  started_at BIGINT,
  must_end_at BIGINT
);

INSERT INTO feedkeeper_statistics (id) VALUES (1);
