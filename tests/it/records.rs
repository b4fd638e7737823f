//! What a push says is what the tables hold.

use crate::support::*;

on_every_engine!(every_column_of_every_table_is_stored);
fn every_column_of_every_table_is_stored(engine: Engine) {
    // No two columns of a record get the same value, so that none can pass for another.
    let sample = |kind: &str, at: usize| match kind {
        "integer" => (i64::MAX - at as i64).to_string(),
        "decimal" => format!("{at}.0500001"),
        "datetime" => format!("2041-01-02 03:04:{at:02}"),
        "date" => format!("19{at:02}-01-02"),
        "code" => format!("{at:⚽>255}"),
        "text" => format!("{at:🏆>1000}"),
        "long_text" => format!("{at}{}", "ø".repeat(70_000)),
        _ => panic!("add a sample of the type {kind}"),
    };
    let document = feed(CATALOG.iter().map(|(name, table)| {
        let columns = table.columns.iter().enumerate();
        columns.fold(record(name, 1 << 40), |record, (at, (column, kind))| {
            record.set(column, sample(kind, at))
        })
    }));
    let daemon = Daemon::on(Database::new(engine).with_all_tables()).started();
    daemon.load(&document);
    daemon.db.assert_holds_only([document]);
    assert_eq!(daemon.db.dump().len(), 108);
}

on_every_engine!(text_stays_text);
fn text_stays_text(engine: Engine) {
    let names = [
        "'); DELETE FROM sport; --",
        r#"back\slash \' \" \0 \n\"#,
        "`tick` \"quote\" ? $1 :name %s /* open",
        "<b>Brøndby & Sønner</b> 東京 🏆",
        "  spaces around  ",
        "NULL",
        "007",
        "1e3",
        "",
    ];
    let document =
        feed((1..).zip(names).map(|(id, name)| record("participant", id).set("name", name)));
    let daemon = Daemon::running(engine);
    daemon.load(&document);
    assert_eq!(daemon.db.column("SELECT name FROM participant ORDER BY id"), names);
}

#[test]
fn records_load_from_any_depth_before_their_parents_and_under_either_spelling() {
    let dump = r#"<spocosy version="1.0"><query-response>
        <bettingoffer id="9" outcomeFK="404" odds="1.5" n="0" ut="2026-03-20 17:00:00" del="no"/>
        <event id="1" name="Alderwick-Larkby" n="0" ut="2026-03-20 17:00:00" del="no">
          <participants>
            <event_participant id="2" number="1" eventFK="1" n="0" ut="2026-03-20 17:00:00" del="no">
              <results><result id="3" value="1" n="0" ut="2026-03-20 17:00:00" del="no"/></results>
            </event_participant>
            <event_participants id="4" number="2" eventFK="1" n="0" ut="2026-03-20 17:00:00" del="no"/>
          </participants>
        </event>
        </query-response></spocosy>"#;
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(dump);
    daemon.db.assert_holds_only([dump]);
    assert_eq!(daemon.db.row("result", 3).unwrap()["event_participantsFK"], NULL);
}

on_every_engine!(the_printed_schema_is_the_one_that_the_daemon_creates);
fn the_printed_schema_is_the_one_that_the_daemon_creates(engine: Engine) {
    let by_hand = Daemon::on(Database::new(engine).with_all_tables());
    let ddl = by_hand.cli(&["schema", "print"]).succeeds().stdout;
    assert!(by_hand.db.tables().is_empty(), "printing created tables");
    by_hand.db.execute(&ddl);

    let automatic = Daemon::on(Database::new(engine).with_all_tables()).started();
    automatic.load(sport(1));
    assert_eq!(layout(&by_hand.db), layout(&automatic.db));

    // A DBA who loads the schema need not let the daemon change it.
    let by_hand = match engine {
        Engine::Sqlite => by_hand,
        _ => {
            let url = by_hand.db.user("SELECT, INSERT, UPDATE, DELETE");
            by_hand.with_url(&url)
        }
    };
    by_hand.start();
    by_hand.load(sport(1));
    by_hand.db.assert_holds_only([sport(1)]);
}

/// Every column with its type, and every index with its columns.
fn layout(db: &Database) -> Vec<String> {
    db.column(match db.engine {
        Engine::Sqlite => {
            "SELECT t.name || ' ' || c.name || ' ' || c.type
             FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
             UNION SELECT i.name || ' ' || c.seqno || ' ' || c.name
             FROM sqlite_master i, pragma_index_info(i.name) c WHERE i.type = 'index' ORDER BY 1"
        }
        _ => {
            "SELECT CONCAT_WS(' ', table_name, column_name, column_type, collation_name)
             FROM information_schema.columns WHERE table_schema = DATABASE()
             UNION SELECT CONCAT_WS(' ', table_name, index_name, seq_in_index, column_name)
             FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY 1"
        }
    })
}

on_every_engine!(a_missing_table_is_created_at_the_next_start);
fn a_missing_table_is_created_at_the_next_start(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    daemon.terminate();
    daemon.db.execute("DROP TABLE country");
    daemon.start();
    let country = feed([record("country", 1).set("name", "Simuland")]);
    daemon.load(&country);
    daemon.db.assert_holds_only([sport(1), country]);
}

on_both_servers!(what_the_server_refuses_is_grouped_by_kind);
fn what_the_server_refuses_is_grouped_by_kind(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.db.execute("ALTER TABLE sport MODIFY name VARCHAR(50) CHARACTER SET latin1");
    daemon.db.execute("ALTER TABLE country ADD UNIQUE (name(20))");
    daemon.reject(feed([record("sport", 1).set("name", "⚽")]));
    for name in ["Ruritania", "Elbonia"] {
        daemon.reject(feed([1, 2].map(|id| record("country", id).set("name", name))));
    }
    let listed = daemon.cli(&["errors", "list"]).stdout;
    assert_mentions(&listed, &["a character that its column", "a duplicate in a unique key"]);
    assert!(!listed.contains("Duplicate entry"), "one file's message stands for both: {listed}");
}
