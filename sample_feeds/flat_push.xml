<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
  <subscription-update subscriptionid="900001" requestid="41" last_push="2026-03-21 16:12:00" current_push="2026-03-21 16:12:05" exec="0.01">
    <sport id="900001" name="Soccer" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <country id="900001" name="Norvale" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <tournament_template id="900001" name="Coastal League" sportFK="900001" gender="male" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <tournament id="900001" name="2026" tournament_templateFK="900001" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <tournament_stage id="900001" name="Coastal League" tournamentFK="900001" gender="male" countryFK="900001" startdate="2026-03-01 00:00:00" enddate="2026-11-08 23:59:59" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <participant id="900001" name="Måkevik FK" gender="male" type="team" countryFK="900001" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <participant id="900002" name="Thornmere &amp; District" gender="male" type="team" countryFK="900001" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <event id="900001" name="Måkevik FK-Thornmere &amp; District" tournament_stageFK="900001" startdate="2026-03-21 15:00:00" status_type="inprogress" n="4" ut="2026-03-21 16:02:10" del="no"/>
    <event_participant id="900001" number="1" participantFK="900001" eventFK="900001" n="0" ut="2026-02-02 10:30:00" del="no"/>
    <event_participant id="900002" number="2" participantFK="900002" eventFK="900001" n="0" ut="2026-02-02 10:30:00" del="no"/>
    <result id="900001" event_participantsFK="900001" result_typeFK="6" result_code="runningscore" value="2" n="2" ut="2026-03-21 16:12:03" del="no"/>
    <result id="900002" event_participantsFK="900002" result_typeFK="6" result_code="runningscore" value="1" n="1" ut="2026-03-21 15:38:41" del="no"/>
  </subscription-update>
</spocosy>
