<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
  <query-response requestid="42" exec="0.05">
    <sport id="900001" name="Soccer" n="0" ut="2026-01-05 09:00:00" del="no">
      <tournament_template id="900011" name="Norvale Cup" sportFK="900001" gender="female" n="0" ut="2026-01-05 09:00:00" del="no">
        <tournament id="900011" name="2026" tournament_templateFK="900011" n="0" ut="2026-01-05 09:00:00" del="no">
          <tournament_stage id="900011" name="Norvale Cup" tournamentFK="900011" gender="female" countryFK="900001" startdate="2026-02-14" enddate="2026-05-30" n="0" ut="2026-01-05 09:00:00" del="no">
            <event id="900011" name="Élanville-Quillbrook Rovers" tournament_stageFK="900011" startdate="2026-03-14 13:00:00" status_type="finished" n="9" ut="2026-03-14 14:52:30" del="no">
              <properties>
                <property id="900011" object="event" objectFK="900011" type="metadata" name="Round" value="1/4" n="0" ut="2026-02-20 08:00:00" del="no"/>
              </properties>
              <event_participants>
                <event_participant id="900011" number="1" participantFK="900011" eventFK="900011" n="0" ut="2026-02-20 08:00:00" del="no">
                  <participant id="900011" name="Élanville" gender="female" type="team" countryFK="900001" n="0" ut="2026-01-05 09:00:00" del="no"/>
                  <results>
                    <result id="900011" event_participantsFK="900011" result_typeFK="6" result_code="runningscore" value="0" n="2" ut="2026-03-14 13:57:02" del="no"/>
                  </results>
                  <incidents>
                    <!-- A goal that was withdrawn: the row stays, marked as deleted. -->
                    <incident id="900011" event_participantsFK="900011" incident_typeFK="7" incident_code="goal" elapsed="41" sortorder="1" n="1" ut="2026-03-14 13:57:02" del="yes"/>
                  </incidents>
                </event_participant>
                <event_participant id="900012" number="2" participantFK="900012" eventFK="900011" n="0" ut="2026-02-20 08:00:00" del="no">
                  <participant id="900012" name="Quillbrook Rovers" gender="female" type="team" countryFK="900001" n="0" ut="2026-01-05 09:00:00" del="no"/>
                  <results>
                    <result id="900012" event_participantsFK="900012" result_typeFK="6" result_code="runningscore" value="1" n="1" ut="2026-03-14 14:36:15" del="no"/>
                  </results>
                  <incidents>
                    <incident id="900012" event_participantsFK="900012" incident_typeFK="7" incident_code="goal" elapsed="78" sortorder="2" n="0" ut="2026-03-14 14:36:15" del="no"/>
                  </incidents>
                </event_participant>
              </event_participants>
            </event>
          </tournament_stage>
        </tournament>
      </tournament_template>
    </sport>
  </query-response>
</spocosy>
