-- The record that last carried each row's version: its file's arrival, in microseconds since 1970,
-- and its place in that file. NULL for a row that an earlier release wrote.
ALTER TABLE feedkeeper_versions ADD COLUMN arrival BIGINT;
ALTER TABLE feedkeeper_versions ADD COLUMN ordinal BIGINT;
-- When a record was last loaded that was identical to the row, and so left no trace in history.
ALTER TABLE feedkeeper_versions ADD COLUMN repeated_at BIGINT;

-- The arrival that is assumed for a row which the kit or an earlier release wrote.
ALTER TABLE feedkeeper_turn ADD COLUMN assumed_arrival BIGINT;

-- An import that is resumed keeps its arrival.
ALTER TABLE feedkeeper_imports ADD COLUMN arrival BIGINT;

-- When the table's history was created. NULL if an earlier release created it.
ALTER TABLE feedkeeper_backup_tables ADD COLUMN history_since BIGINT;

DROP TABLE IF EXISTS feedkeeper_arrivals;
