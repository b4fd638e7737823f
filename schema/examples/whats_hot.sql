-- What's hot: the 12 events with the most feed activity in the last 60 minutes. If two or fewer
-- events had any, rank by all-time activity. Activity is the number of an event's updated rows.
WITH recent AS (
  SELECT e.id, COUNT(*) AS activity, MAX(touched.ut) AS last_change
  FROM (
    SELECT id AS eventFK, ut FROM event WHERE ut >= {{now - 60m}}
    UNION ALL
    SELECT side.eventFK, r.ut FROM result r
    JOIN event_participants side ON side.id = r.event_participantsFK WHERE r.ut >= {{now - 60m}}
    UNION ALL
    SELECT side.eventFK, i.ut FROM incident i
    JOIN event_participants side ON side.id = i.event_participantsFK WHERE i.ut >= {{now - 60m}}
    UNION ALL
    SELECT o.objectFK, offer.ut FROM bettingoffer offer
    JOIN outcome o ON o.id = offer.outcomeFK AND o.object = 'event' WHERE offer.ut >= {{now - 60m}}
  ) AS touched
  JOIN event e ON e.id = touched.eventFK AND e.del = 'no'
  GROUP BY e.id
),
-- Odds are left out here: years of them are too many to count, and most customers purge old ones.
all_time AS (
  SELECT e.id, COUNT(*) AS activity, MAX(touched.ut) AS last_change
  FROM (
    SELECT id AS eventFK, ut FROM event WHERE (SELECT COUNT(*) FROM recent) <= 2
    UNION ALL
    SELECT side.eventFK, r.ut FROM result r
    JOIN event_participants side ON side.id = r.event_participantsFK
    WHERE (SELECT COUNT(*) FROM recent) <= 2
    UNION ALL
    SELECT side.eventFK, i.ut FROM incident i
    JOIN event_participants side ON side.id = i.event_participantsFK
    WHERE (SELECT COUNT(*) FROM recent) <= 2
  ) AS touched
  JOIN event e ON e.id = touched.eventFK AND e.del = 'no'
  GROUP BY e.id
)
SELECT e.id, e.name AS title, e.status_type, e.startdate, hot.activity, hot.last_change AS published
FROM (
  SELECT * FROM recent WHERE (SELECT COUNT(*) FROM recent) > 2
  UNION ALL
  SELECT * FROM all_time
) AS hot
JOIN event e ON e.id = hot.id
ORDER BY hot.activity DESC, hot.last_change DESC, e.id
LIMIT 12;
