<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
  <subscription-update subscriptionid="900001" requestid="43" last_push="2026-03-21 16:12:05" current_push="2026-03-21 16:12:10" exec="0.01">
    <odds_provider id="900001" name="Example Odds" url="https://odds.example/" countryFK="900001" bookmaker="yes" active="yes" n="0" ut="2026-01-05 09:00:00" del="no"/>
    <!-- An offer may arrive before its outcome. -->
    <bettingoffer id="9000000001" outcomeFK="900001" odds_providerFK="900001" odds="1.25" odds_old="2.1" active="yes" is_live="yes" volume="" couponKey="match=900001&amp;pick=1" n="17" ut="2026-03-21 16:12:08" del="no"/>
    <outcome id="900001" object="event" objectFK="900001" type="1x2" scope="ord" subtype="win" iparam="900001" n="0" ut="2026-03-16 07:00:00" del="no"/>
    <outcome id="900002" object="event" objectFK="900001" type="1x2" scope="ord" subtype="draw" iparam="0" n="0" ut="2026-03-16 07:00:00" del="no"/>
    <outcome id="900003" object="event" objectFK="900001" type="1x2" scope="ord" subtype="win" iparam="900002" n="0" ut="2026-03-16 07:00:00" del="no"/>
    <bettingoffer id="9000000002" outcomeFK="900002" odds_providerFK="900001" odds="5.3333333" odds_old="2.75" active="yes" is_live="yes" volume="" couponKey="match=900001&amp;pick=X" n="15" ut="2026-03-21 16:12:08" del="no"/>
    <bettingoffer id="9000000003" outcomeFK="900003" odds_providerFK="900001" odds="17" odds_old="4.5" active="yes" is_live="yes" volume="" couponKey="match=900001&amp;pick=2" n="16" ut="2026-03-21 16:12:08" del="no"/>
  </subscription-update>
</spocosy>
