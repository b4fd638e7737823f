-- The tables that league_table.sql fills. Run this once, after feedkeeper has created its own.

-- One row for each team in each stage. To rank, order by points, goal difference and goals.
CREATE TABLE IF NOT EXISTS league_table (
  tournament_stageFK BIGINT NOT NULL,
  participantFK BIGINT NOT NULL,
  played INT NOT NULL,
  won INT NOT NULL,
  drawn INT NOT NULL,
  lost INT NOT NULL,
  goals_for INT NOT NULL,
  goals_against INT NOT NULL,
  points INT NOT NULL,
  form VARCHAR(5) NOT NULL, -- the last five results, newest first, as in WWDLW
  PRIMARY KEY (tournament_stageFK, participantFK)
);

-- One row for each side of each counted match. When a match is corrected, moved or deleted, these
-- rows tell the script which teams to recompute.
CREATE TABLE IF NOT EXISTS league_match (
  event_participantsFK BIGINT NOT NULL PRIMARY KEY,
  eventFK BIGINT NOT NULL,
  resultFK BIGINT NOT NULL,
  tournament_stageFK BIGINT NOT NULL,
  participantFK BIGINT NOT NULL,
  startdate DATETIME,
  goals_for INT NOT NULL,
  goals_against INT NOT NULL,
  UNIQUE (eventFK, event_participantsFK),
  UNIQUE (resultFK),
  UNIQUE (tournament_stageFK, participantFK, event_participantsFK)
);

-- The matches and teams to recompute. Both tables are empty between runs.
CREATE TABLE IF NOT EXISTS league_stale_match (eventFK BIGINT NOT NULL PRIMARY KEY);

CREATE TABLE IF NOT EXISTS league_stale_team (
  tournament_stageFK BIGINT NOT NULL,
  participantFK BIGINT NOT NULL,
  PRIMARY KEY (tournament_stageFK, participantFK)
);

-- Make the first run count the matches that are already stored.
REPLACE INTO league_stale_match SELECT id FROM event WHERE status_type = 'finished';
