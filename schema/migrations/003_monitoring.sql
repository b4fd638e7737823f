-- What each daemon process counted in each minute of the last eight days. A process writes only
-- its own rows, and whole totals, so a write can be repeated.
CREATE TABLE IF NOT EXISTS feedkeeper_minutes (
  started_at BIGINT NOT NULL,
  process BIGINT NOT NULL,
  pushes BIGINT NOT NULL,
  records BIGINT NOT NULL,
  errors BIGINT NOT NULL,
  worst_lag_ms BIGINT NOT NULL,
  PRIMARY KEY (started_at, process)
);

-- One row: the last push to any node, which node posts the shared alerts, and what it has posted.
CREATE TABLE IF NOT EXISTS feedkeeper_monitoring (
  id BIGINT NOT NULL PRIMARY KEY,
  last_push_at BIGINT,
  announcer VARCHAR(64) NOT NULL DEFAULT '',
  announcer_until BIGINT NOT NULL DEFAULT 0,
  announced MEDIUMTEXT
);

INSERT INTO feedkeeper_monitoring (id) VALUES (1);

-- How far each subscription's updates have come, in the feed's time, and what they left out.
CREATE TABLE IF NOT EXISTS feedkeeper_subscriptions (
  subscription VARCHAR(128) NOT NULL PRIMARY KEY,
  reached VARCHAR(32) NOT NULL,
  gaps TEXT NOT NULL,
  seen_at BIGINT NOT NULL
);
