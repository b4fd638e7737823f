-- Which arrival last carried each row's version, while a set-aside, retried or replayed file may
-- still tie with it. The row with an empty table_name says until when the list is needed.
CREATE TABLE IF NOT EXISTS feedkeeper_arrivals (
  table_name VARCHAR(64) NOT NULL,
  record_id BIGINT NOT NULL,
  arrival BIGINT NOT NULL,
  PRIMARY KEY (table_name, record_id)
);

-- Feed tables in which the server changes `ut` by itself, and since when we have known that.
CREATE TABLE IF NOT EXISTS feedkeeper_version_tables (
  table_name VARCHAR(64) NOT NULL PRIMARY KEY,
  generation BIGINT NOT NULL,
  since VARCHAR(19) NOT NULL
);

-- A row's version as the provider sent it, where the row's own `ut` cannot be relied on.
CREATE TABLE IF NOT EXISTS feedkeeper_versions (
  table_name VARCHAR(64) NOT NULL,
  record_id BIGINT NOT NULL,
  generation BIGINT NOT NULL,
  n BIGINT,
  ut VARCHAR(19),
  utc_offset INT,
  PRIMARY KEY (table_name, record_id)
);

-- Rows that have refused records with a later `ut`, because their own `n` is higher.
CREATE TABLE IF NOT EXISTS feedkeeper_frozen_rows (
  table_name VARCHAR(64) NOT NULL,
  record_id BIGINT NOT NULL,
  n BIGINT NOT NULL,
  refusals BIGINT NOT NULL,
  refused_ut VARCHAR(19) NOT NULL,
  PRIMARY KEY (table_name, record_id)
);
