-- The running score of the 20 live or finished matches that changed most recently.
SELECT e.id,
       CONCAT(home.name, ' ', home_score.value, '-', away_score.value, ' ', away.name) AS title,
       e.status_type
FROM event e
JOIN event_participants h ON h.eventFK = e.id AND h.number = 1 AND h.del = 'no'
JOIN event_participants a ON a.eventFK = e.id AND a.number = 2 AND a.del = 'no'
JOIN participant home ON home.id = h.participantFK
JOIN participant away ON away.id = a.participantFK
JOIN result home_score ON home_score.event_participantsFK = h.id
 AND home_score.result_code = 'runningscore' AND home_score.del = 'no'
JOIN result away_score ON away_score.event_participantsFK = a.id
 AND away_score.result_code = 'runningscore' AND away_score.del = 'no'
WHERE e.del = 'no' AND e.status_type IN ('inprogress', 'finished')
ORDER BY e.ut DESC, e.id
LIMIT 20;
