-- A football league table with each team's form, from the scores of finished matches, as their
-- documents give them. A match that went to a shoot-out counts as a draw. Each run recomputes only
-- the matches that changed. Run league_table_setup.sql once, and set:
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
         e.startdate, e.status_descFK, r.result_code AS code,
         -- Accept only one to three digits, because a result can be a time or a remark.
         CASE WHEN LENGTH(TRIM(r.value)) BETWEEN 1 AND 3
               AND INSTR('0123456789', SUBSTR(TRIM(r.value), 1, 1)) > 0
               AND INSTR('0123456789', SUBSTR(TRIM(r.value), 2, 1)) > 0
               AND INSTR('0123456789', SUBSTR(TRIM(r.value), 3, 1)) > 0
              THEN CAST(TRIM(r.value) AS SIGNED) END AS goals,
         -- A side can have two rows with one code. The newer one counts.
         ROW_NUMBER() OVER (PARTITION BY side.id, r.result_code ORDER BY r.ut DESC, r.id DESC) AS age
  FROM league_stale_match stale
  CROSS JOIN event e ON e.id = stale.eventFK
  JOIN event_participants side ON side.eventFK = e.id AND side.del = 'no'
  JOIN result r ON r.event_participantsFK = side.id AND r.del = 'no'
  LEFT JOIN tournament_stage ts ON ts.id = e.tournament_stageFK
  LEFT JOIN tournament t ON t.id = ts.tournamentFK
  LEFT JOIN tournament_template tt ON tt.id = t.tournament_templateFK
  WHERE e.del = 'no' AND e.status_type = 'finished'
    AND e.tournament_stageFK IS NOT NULL AND side.participantFK IS NOT NULL
    -- Football, or a competition that has not arrived.
    AND COALESCE(tt.sportFK, 1) = 1
),
codes AS (
  SELECT id, eventFK, tournament_stageFK, participantFK, startdate, MAX(resultFK) AS resultFK,
         MAX(status_descFK) AS status,
         MAX(CASE code WHEN 'runningscore' THEN goals END) AS running,
         MAX(CASE code WHEN 'ordinarytime' THEN goals END)
           + COALESCE(MAX(CASE code WHEN 'extratime' THEN goals END), 0) AS phases,
         MAX(CASE code WHEN 'penaltyshootout' THEN goals END) AS shootout,
         MAX(CASE code WHEN 'finalresult' THEN goals END) AS final,
         MAX(CASE WHEN code <> 'finalresult' AND goals > 0 THEN 1 ELSE 0 END) AS has_scored
  FROM results WHERE age = 1
  GROUP BY id, eventFK, tournament_stageFK, participantFK, startdate
),
sides AS (
  SELECT id, eventFK, resultFK, tournament_stageFK, participantFK, startdate,
         COUNT(*) OVER game AS sides,
         CASE
           -- An awarded match (status 190) goes by its final result, as does one that has no other.
           -- Otherwise that includes the shoot-out.
           WHEN status = 190 AND MAX(final) OVER game > 0 THEN COALESCE(final, 0)
           WHEN MAX(has_scored) OVER game = 0 AND final IS NOT NULL THEN final
           WHEN MAX(shootout) OVER game IS NULL THEN COALESCE(running, phases)
           ELSE phases
         END AS goals
  FROM codes
  WINDOW game AS (PARTITION BY eventFK)
)
SELECT us.id, us.eventFK, us.resultFK, us.tournament_stageFK, us.participantFK, us.startdate,
       us.goals, them.goals
FROM sides us
JOIN sides them ON them.eventFK = us.eventFK AND them.id <> us.id
WHERE us.sides = 2 AND us.goals + them.goals IS NOT NULL;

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
