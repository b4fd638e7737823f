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

-- Whether the latest update did not say how far it reaches.
ALTER TABLE feedkeeper_subscriptions ADD COLUMN is_open_ended BIGINT NOT NULL DEFAULT 0;

-- The periods, in the feed's time, that no update has covered. noticed_at is in RFC 3339.
CREATE TABLE IF NOT EXISTS feedkeeper_gaps (
  subscription VARCHAR(128) NOT NULL,
  starts_at VARCHAR(32) NOT NULL,
  ends_at VARCHAR(32) NOT NULL,
  noticed_at VARCHAR(40) NOT NULL,
  PRIMARY KEY (subscription, ends_at)
);

-- Earlier releases kept up to 20 gaps as a JSON array. MySQL extracts a string with its quotes.
INSERT INTO feedkeeper_gaps (subscription, starts_at, ends_at, noticed_at)
SELECT subscription,
  REPLACE(JSON_EXTRACT(gap, '$.from'), '"', ''),
  REPLACE(JSON_EXTRACT(gap, '$.to'), '"', ''),
  REPLACE(JSON_EXTRACT(gap, '$.noticed_at'), '"', '')
FROM (
  SELECT subscription,
    CASE WHEN JSON_VALID(gaps) THEN JSON_EXTRACT(gaps, REPLACE('$[N]', 'N', fives.n + ones.n)) END AS gap
  FROM feedkeeper_subscriptions,
    (SELECT 0 AS n UNION SELECT 5 UNION SELECT 10 UNION SELECT 15) AS fives,
    (SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4) AS ones
) AS listed
WHERE gap IS NOT NULL;
UPDATE feedkeeper_subscriptions SET gaps = '[]' WHERE gaps <> '[]';
