-- The scores of the 20 matches whose score or status changed most recently, as their documents
-- give them. Doubles and races are left out.
-- A goal does not change its event's row, so both tables are read, each from the end of its `ut`
-- index. The COALESCE and the subqueries keep the server from starting at every finished match.
WITH new_events AS (
  SELECT id, ut FROM event e
  WHERE COALESCE(status_type, '') IN ('inprogress', 'interrupted', 'finished')
     OR (SELECT COUNT(*) FROM property
         WHERE object = 'event' AND objectFK = e.id AND name = 'GameStarted' AND del = 'no') > 0
  ORDER BY ut DESC LIMIT 200
),
new_results AS (
  SELECT r.event_participantsFK, r.ut FROM result r
  WHERE r.result_code IN ('runningscore', 'ordinarytime', 'extratime', 'penaltyshootout', 'finalresult', 'setswon')
    AND (r.value <> '0'
         OR (SELECT e.status_type FROM event_participants side JOIN event e ON e.id = side.eventFK
             WHERE side.id = r.event_participantsFK) IN ('inprogress', 'interrupted', 'finished'))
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
  SELECT side.id, side.eventFK, side.number, side.participantFK, r.result_code AS code,
         CASE WHEN SUBSTR(TRIM(r.value), 1, 1) BETWEEN '0' AND '9' THEN CAST(r.value AS SIGNED) END AS goals,
         -- A side can have two rows with one code. The newer one counts.
         ROW_NUMBER() OVER (PARTITION BY side.id, r.result_code ORDER BY r.ut DESC, r.id DESC) AS age
  FROM recent
  CROSS JOIN event_participants side ON side.eventFK = recent.id AND side.del = 'no'
  LEFT JOIN result r ON r.event_participantsFK = side.id AND r.del = 'no'
),
sides AS (
  SELECT eventFK, number, participantFK,
         MAX(CASE code WHEN 'setswon' THEN goals END) AS sets,
         MAX(CASE code WHEN 'runningscore' THEN goals END) AS running,
         MAX(CASE code WHEN 'ordinarytime' THEN goals END)
           + COALESCE(MAX(CASE code WHEN 'extratime' THEN goals END), 0) AS phases,
         MAX(CASE code WHEN 'penaltyshootout' THEN goals END) AS shootout,
         MAX(CASE code WHEN 'finalresult' THEN goals END) AS final,
         MAX(CASE WHEN code <> 'finalresult' AND goals > 0 THEN 1 ELSE 0 END) AS has_scored
  FROM results WHERE age = 1
  GROUP BY id, eventFK, number, participantFK
),
scores AS (
  SELECT s.eventFK, s.number, p.name, COUNT(*) OVER game AS sides,
         CASE WHEN e.status_descFK = 190 THEN NULL ELSE s.shootout END AS shootout,
         CASE
           -- An awarded match (status 190) goes by its final result, as does one that has no other.
           WHEN e.status_descFK = 190 AND MAX(s.final) OVER game > 0 THEN COALESCE(s.final, 0)
           WHEN e.status_type = 'finished' AND MAX(s.has_scored) OVER game = 0 AND s.final IS NOT NULL THEN s.final
           WHEN MAX(s.shootout) OVER game IS NULL THEN COALESCE(s.sets, s.running, s.phases)
           -- In ice hockey, the winner of a shoot-out gets one goal.
           WHEN e.status_type = 'finished' AND tt.sportFK = 5 AND s.shootout > MIN(s.shootout) OVER game
             THEN s.phases + 1
           ELSE s.phases
         END AS goals
  FROM sides s
  CROSS JOIN event e ON e.id = s.eventFK
  LEFT JOIN participant p ON p.id = s.participantFK
  LEFT JOIN tournament_stage ts ON ts.id = e.tournament_stageFK
  LEFT JOIN tournament t ON t.id = ts.tournamentFK
  LEFT JOIN tournament_template tt ON tt.id = t.tournament_templateFK
  WINDOW game AS (PARTITION BY s.eventFK)
)
SELECT e.id,
       CONCAT(home.name, ' ', home.goals, '-', away.goals, ' ', away.name,
              CASE WHEN home.shootout + away.shootout IS NULL THEN ''
                   ELSE CONCAT(' (', home.shootout, '-', away.shootout, ' on penalties)') END) AS title,
       e.status_type, d.name AS status
FROM scores home
JOIN scores away ON away.eventFK = home.eventFK AND home.number = 1 AND away.number = 2
JOIN recent ON recent.id = home.eventFK
CROSS JOIN event e ON e.id = home.eventFK
LEFT JOIN status_desc d ON d.id = e.status_descFK
WHERE e.del = 'no' AND COALESCE(e.status_type, '') <> 'deleted' AND home.sides = 2
  AND home.name IS NOT NULL AND away.name IS NOT NULL AND home.goals + away.goals IS NOT NULL
  -- Results exist as 0 long before the start. An abandoned match is `notstarted` too.
  AND (e.status_type IN ('inprogress', 'interrupted', 'finished') OR home.goals + away.goals > 0
       OR (SELECT COUNT(*) FROM property
           WHERE object = 'event' AND objectFK = e.id AND name = 'GameStarted' AND del = 'no') > 0)
ORDER BY recent.ut DESC, e.id
LIMIT 20;
