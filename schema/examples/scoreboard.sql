-- The scores of the 20 live or finished matches whose score or status changed most recently.
-- A goal does not change its event's row, so both tables are read, each from the end of its `ut`
-- index. The COALESCE and the subquery keep the server from starting at every finished match.
WITH new_events AS (
  SELECT id, ut FROM event
  WHERE COALESCE(status_type, '') IN ('inprogress', 'finished')
  ORDER BY ut DESC LIMIT 200
),
new_results AS (
  SELECT r.event_participantsFK, r.ut FROM result r
  WHERE r.result_code IN ('runningscore', 'ordinarytime', 'extratime', 'penaltyshootout')
    AND (SELECT e.status_type FROM event_participants side JOIN event e ON e.id = side.eventFK
         WHERE side.id = r.event_participantsFK) IN ('inprogress', 'finished')
  ORDER BY r.ut DESC LIMIT 400
),
recent AS (
  SELECT id, MAX(ut) AS ut
  FROM (
    SELECT id, ut FROM new_events
    UNION ALL
    SELECT side.eventFK, r.ut FROM new_results r
    CROSS JOIN event_participants side ON side.id = r.event_participantsFK
  ) AS touched
  GROUP BY id
),
results AS (
  SELECT recent.id, recent.ut, side.number, side.participantFK, r.result_code,
         CAST(NULLIF(r.value, '') AS SIGNED) AS goals,
         -- A side can have two rows with one code. The newer one counts.
         ROW_NUMBER() OVER (PARTITION BY side.id, r.result_code ORDER BY r.ut DESC, r.id DESC) AS age
  FROM recent
  CROSS JOIN event_participants side ON side.eventFK = recent.id AND side.del = 'no'
  LEFT JOIN result r ON r.event_participantsFK = side.id AND r.del = 'no'
),
sides AS (
  SELECT id, ut, number, participantFK, COUNT(*) OVER (PARTITION BY id) AS sides,
         MAX(CASE WHEN result_code = 'runningscore' THEN goals END) AS running,
         MAX(CASE WHEN result_code = 'ordinarytime' THEN goals END) AS ordinary,
         MAX(CASE WHEN result_code = 'extratime' THEN goals END) AS extra,
         MAX(CASE WHEN result_code = 'penaltyshootout' THEN goals END) AS shootout
  FROM results WHERE age = 1
  GROUP BY id, ut, number, participantFK
),
scores AS (
  SELECT s.id, s.ut, s.number, p.name, s.shootout,
         COALESCE(CASE WHEN s.shootout IS NULL THEN s.running END,
                  s.ordinary + COALESCE(s.extra, 0)) AS goals
  FROM sides s CROSS JOIN participant p ON p.id = s.participantFK
  WHERE s.sides = 2
)
SELECT e.id,
       CONCAT(home.name, ' ', home.goals, '-', away.goals, ' ', away.name,
              CASE WHEN home.shootout + away.shootout IS NULL THEN ''
                   ELSE CONCAT(' (', home.shootout, '-', away.shootout, ' on penalties)') END) AS title,
       e.status_type
FROM scores home
JOIN scores away ON away.id = home.id AND home.number = 1 AND away.number = 2
CROSS JOIN event e ON e.id = home.id
WHERE e.del = 'no' AND home.goals + away.goals IS NOT NULL
ORDER BY home.ut DESC, e.id
LIMIT 20;
