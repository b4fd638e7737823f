<?xml version="1.0" encoding="UTF-8"?>
<spocosy version="1.0">
  <sport id="900001" name="Soccer" n="0" ut="2026-01-05 09:00:00" del="no"/>
  <participant name="Quillbrook Rovers" type="team" n="1" ut="2026-03-21 16:12:08" del="no"/>
</spocosy>
