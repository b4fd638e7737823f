-- A league table with each team's form, from the final results of finished matches. A match that
-- went to a shoot-out counts as a draw. Each run recomputes only the matches that changed. Run
-- league_table_setup.sql once, and set:
--
--   [statistics]
--   script = "league_table.sql"
--   track = ["event", "event_participants", "result"]

-- 1. Find the stale matches: those that a changed row belongs to now, or belonged to before.
REPLACE INTO league_stale_match
SELECT record_id FROM feedkeeper_changes WHERE table_name = 'event'
UNION
SELECT side.eventFK FROM feedkeeper_changes c
JOIN event_participants side ON side.id = c.record_id
WHERE c.table_name = 'event_participants' AND side.eventFK IS NOT NULL
UNION
SELECT side.eventFK FROM feedkeeper_changes c
JOIN result r ON r.id = c.record_id
JOIN event_participants side ON side.id = r.event_participantsFK
WHERE c.table_name = 'result' AND side.eventFK IS NOT NULL
UNION
SELECT m.eventFK FROM feedkeeper_changes c
JOIN league_match m ON m.event_participantsFK = c.record_id
WHERE c.table_name = 'event_participants'
UNION
SELECT m.eventFK FROM feedkeeper_changes c
JOIN league_match m ON m.resultFK = c.record_id
WHERE c.table_name = 'result';

-- 2. Recount those matches. Mark their teams as stale before and after, since teams can change.
REPLACE INTO league_stale_team
SELECT tournament_stageFK, participantFK FROM league_match
WHERE eventFK IN (SELECT eventFK FROM league_stale_match);

DELETE FROM league_match WHERE eventFK IN (SELECT eventFK FROM league_stale_match);

INSERT INTO league_match
WITH results AS (
  SELECT side.id, side.eventFK, r.id AS resultFK, e.tournament_stageFK, side.participantFK,
         e.startdate, r.result_code, r.value,
         -- A side can have two rows with one code. The newer one counts.
         ROW_NUMBER() OVER (PARTITION BY side.id, r.result_code ORDER BY r.ut DESC, r.id DESC) AS age
  FROM league_stale_match stale
  CROSS JOIN event e ON e.id = stale.eventFK
  JOIN event_participants side ON side.eventFK = e.id AND side.del = 'no'
  JOIN result r ON r.event_participantsFK = side.id AND r.del = 'no'
  WHERE e.del = 'no' AND e.status_type = 'finished'
    AND r.result_code IN ('finalresult', 'penaltyshootout')
    AND e.tournament_stageFK IS NOT NULL AND side.participantFK IS NOT NULL
    -- Accept only one to three digits, because some sports send times or remarks as results.
    AND LENGTH(r.value) BETWEEN 1 AND 3
    AND INSTR('0123456789', SUBSTR(r.value, 1, 1)) > 0
    AND INSTR('0123456789', SUBSTR(r.value, 2, 1)) > 0
    AND INSTR('0123456789', SUBSTR(r.value, 3, 1)) > 0
),
sides AS (
  SELECT total.id, total.eventFK, total.resultFK, total.tournament_stageFK, total.participantFK,
         total.startdate,
         -- The provider's final result includes the shoot-out.
         CAST(total.value AS SIGNED) - COALESCE(CAST(shootout.value AS SIGNED), 0) AS goals,
         COUNT(*) OVER (PARTITION BY total.eventFK) AS scores
  FROM results total
  LEFT JOIN results shootout
    ON shootout.id = total.id AND shootout.result_code = 'penaltyshootout' AND shootout.age = 1
  WHERE total.result_code = 'finalresult' AND total.age = 1
)
SELECT us.id, us.eventFK, us.resultFK, us.tournament_stageFK, us.participantFK, us.startdate,
       us.goals, them.goals
FROM sides us
JOIN sides them ON them.eventFK = us.eventFK AND them.id <> us.id
WHERE us.scores = 2;

REPLACE INTO league_stale_team
SELECT tournament_stageFK, participantFK FROM league_match
WHERE eventFK IN (SELECT eventFK FROM league_stale_match);

-- 3. Recompute the stale teams' rows from their matches.
DELETE FROM league_table
WHERE (tournament_stageFK, participantFK) IN
      (SELECT tournament_stageFK, participantFK FROM league_stale_team);

INSERT INTO league_table
SELECT tournament_stageFK, participantFK, COUNT(*),
       SUM(outcome = 'W'), SUM(outcome = 'D'), SUM(outcome = 'L'),
       SUM(goals_for), SUM(goals_against),
       3 * SUM(outcome = 'W') + SUM(outcome = 'D'),
       CONCAT(MAX(CASE WHEN ago = 1 THEN outcome ELSE '' END),
              MAX(CASE WHEN ago = 2 THEN outcome ELSE '' END),
              MAX(CASE WHEN ago = 3 THEN outcome ELSE '' END),
              MAX(CASE WHEN ago = 4 THEN outcome ELSE '' END),
              MAX(CASE WHEN ago = 5 THEN outcome ELSE '' END))
FROM (
  SELECT m.tournament_stageFK, m.participantFK, m.goals_for, m.goals_against,
         CASE WHEN m.goals_for > m.goals_against THEN 'W'
              WHEN m.goals_for = m.goals_against THEN 'D' ELSE 'L' END AS outcome,
         ROW_NUMBER() OVER (PARTITION BY m.tournament_stageFK, m.participantFK
                            ORDER BY m.startdate DESC, m.eventFK DESC) AS ago
  FROM league_stale_team team
  CROSS JOIN league_match m
    ON m.tournament_stageFK = team.tournament_stageFK AND m.participantFK = team.participantFK
) AS counted
GROUP BY tournament_stageFK, participantFK;

DELETE FROM league_stale_match;
DELETE FROM league_stale_team;
