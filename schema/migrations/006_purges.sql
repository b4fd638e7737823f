-- What each purge of [retention] has removed, and why it waits.
CREATE TABLE IF NOT EXISTS feedkeeper_purges (
  name VARCHAR(16) NOT NULL PRIMARY KEY,
  rows_removed BIGINT NOT NULL DEFAULT 0,
  finished_at BIGINT,
  waiting TEXT
);

INSERT INTO feedkeeper_purges (name) VALUES ('odds'), ('history');

-- The match of each outcome that was purged lately, so that a late offer can be traced to it.
CREATE TABLE IF NOT EXISTS feedkeeper_purged_outcomes (
  id BIGINT NOT NULL PRIMARY KEY,
  event_id BIGINT NOT NULL,
  purged_at BIGINT NOT NULL
);

-- Whether the node runs an import or a replay, or owes one after a restore.
ALTER TABLE feedkeeper_nodes ADD COLUMN is_backfilling BIGINT NOT NULL DEFAULT 0;
