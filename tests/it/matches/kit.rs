//! Documents from tables that the provider's kit made.

use super::*;

const COMMON: &str = "id INT UNSIGNED NOT NULL PRIMARY KEY, n INT NOT NULL DEFAULT 0,
    ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    del ENUM('no', 'yes') NOT NULL DEFAULT 'no', KEY (ut)";

/// They lack the newer columns, and the other tables are missing.
const TABLES: [(&str, &str); 8] = [
    (
        "event",
        "name VARCHAR(150) NOT NULL, startdate TIMESTAMP NOT NULL DEFAULT 0, KEY (startdate),
               status_type ENUM('notstarted', 'inprogress', 'finished') NOT NULL,
               tournament_stageFK INT NOT NULL",
    ),
    ("event_participants", "number INT NOT NULL, participantFK INT NOT NULL, eventFK INT NOT NULL"),
    ("participant", "Name VARCHAR(50) CHARACTER SET latin1 NOT NULL, logo BLOB"),
    (
        "result",
        "event_participantsFK INT NOT NULL, result_typeFK INT NOT NULL, value VARCHAR(9),
                result_code ENUM('undefined', 'runningscore') NOT NULL",
    ),
    ("incident", "event_participantsFK INT NOT NULL, incident_typeFK INT NOT NULL, elapsed INT"),
    (
        "outcome",
        "object ENUM('event'), objectFK INT, type ENUM('12', '1x2'), scope ENUM('ord'),
                 subtype ENUM('win'), iparam INT, sparam VARCHAR(20) NOT NULL, outcome_scopeFK INT",
    ),
    (
        "bettingoffer",
        "outcomeFK INT, odds_providerFK INT, odds DECIMAL(8, 2), odds_old DOUBLE NOT NULL,
                      active ENUM('no', 'yes') CHARACTER SET latin1, is_live CHAR(3) DEFAULT 'yes'",
    ),
    ("odds_provider", "name VARCHAR(50), active ENUM('no', 'yes')"),
];

const ROWS: &str = "
    INSERT INTO event (id, name, startdate, status_type) VALUES
      (1, 'Åby-Syd', '2018-02-20 20:45:00', 'inprogress'), (2, '', 0, 'inprogress'), (3, '', 0, 'inprogress');
    INSERT INTO event_participants (id, number, participantFK, eventFK) VALUES (11, 1, 1, 1), (12, 2, 2, 1);
    INSERT INTO participant (id, name, logo) VALUES (1, 'Åby', X'ff00'), (2, 'Syd', NULL);
    INSERT INTO result (id, event_participantsFK, result_typeFK, result_code, value) VALUES
      (1, 11, 6, 'runningscore', '2'), (2, 12, 6, 'undefined', '1');
    INSERT INTO incident (id, event_participantsFK, incident_typeFK, elapsed) VALUES (1, 12, 7, 3);
    INSERT INTO outcome (id, object, objectFK, type, scope, subtype, iparam) VALUES (1, 'event', 1, '12', 'ord', 'win', 2);
    INSERT INTO bettingoffer (id, outcomeFK, odds_providerFK, odds, active) VALUES (1, 1, 1, 2.45, 'yes');
    INSERT INTO outcome (id, object, objectFK, type, scope, subtype, iparam, outcome_scopeFK) VALUES
      (2, 'event', 1, '12', 'ord', 'win', 2, 7);
    INSERT INTO bettingoffer (id, outcomeFK, odds_providerFK, odds, active) VALUES (2, 2, 1, 9.5, 'yes')";

on_both_servers!(the_kits_tables_give_documents_before_and_after_the_takeover);
fn the_kits_tables_give_documents_before_and_after_the_takeover(engine: Engine) {
    let daemon = Daemon::new(engine);
    let tables = TABLES.map(|(name, columns)| {
        format!("CREATE TABLE {name} ({COMMON}, {columns}) DEFAULT CHARSET=utf8;")
    });
    daemon.db.execute(&format!("SET SESSION sql_mode = ''; {} {ROWS}", tables.concat()));
    let game = daemon.cli(&["match", "1", "--odds"]).succeeds().json();
    assert_eq!(game["start"], "2018-02-20T20:45:00Z");
    assert_eq!(fields(&game["sides"], "name score"), json!([["Åby", 2], ["Syd", 1]]));
    assert_eq!(fields(&game["incidents"], "side elapsed elapsed_plus"), json!([[2, 3, null]]));
    // The second outcome's scope has not arrived, and its `ord` is only the column's default.
    assert_eq!(
        fields(&game["odds"], "type scope outcome_scopeFK side best previous"),
        json!([["12", "ord", null, 2, 2.45, null], ["12", null, 7, 2, 9.5, null]])
    );

    let indexes = || {
        daemon.db.count("information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 'event'")
    };
    let before = indexes();
    daemon.start();
    daemon.load(sport(1));
    assert_eq!(get(&daemon, "/api/matches/1?include=odds"), game);
    assert_eq!(get(&daemon, "/api/matches/2")["start"], Value::Null);
    assert_eq!(paged(&daemon, "status=inprogress"), [2, 3, 1]);
    assert_eq!(paged(&daemon, "status=inprogress&order=desc"), [1, 3, 2]);
    assert_eq!(listed(&daemon, "search=%C3%A5by"), [1]);
    assert_eq!(listed(&daemon, "search=ABY+syd"), [1]);
    assert_eq!(listed(&daemon, "search=%F0%9F%8E%89"), [0; 0]);
    assert_mentions(&daemon.get("/").body, &["Åby", "2–1"]);
    assert_eq!(indexes(), before);
    assert_mentions(&daemon.cli(&["check"]).stdout, &["ALTER TABLE `event` ADD KEY"]);
}
