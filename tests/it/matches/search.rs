//! What a search finds, and that it holds up nobody else.

use std::io::Write;
use std::net::TcpStream;

use super::*;

on_every_engine!(a_search_ignores_case_and_accents_and_takes_several_words);
fn a_search_ignores_case_and_accents_and_takes_several_words(engine: Engine) {
    let daemon = Daemon::running(engine);
    let names = [
        "Brøndby",
        "Łódź",
        "İstanbul Kasımpaşa",
        "Malmo",
        "Gießen",
        "Atle\u{301}tico",
        "Спартак",
        "Newell’s (A)",
    ];
    let games = (1..).zip(names).flat_map(|(id, name)| {
        [duel(id, "inprogress", &[]), in_sport(id, 1), entrant(id, 1, name).into()].concat()
    });
    let translation = |id, table, row, name| {
        let translation = record("language", id).set("object", table).set("objectFK", row);
        translation.set("language_typeFK", 31).set("name", name)
    };
    daemon.load(feed(games.chain([
        record("tournament_template", 2).n(1).set("name", "Puchar Główny"),
        record("tournament_stage", 3).n(1).set("name", "Süper Final"),
        translation(1, "participant", 41, "Malmø By"),
        translation(2, "tournament_stage", 5, "Bölge"),
        translation(3, "participant", 51, "Gone").set("del", "yes"),
    ])));
    for (typed, expected) in [
        ("BRONDBY", &[1][..]),
        ("lodz", &[2]),
        ("istanbul kasimpasa", &[3]),
        ("Malmö", &[4]),
        ("giessen", &[5]),
        ("Atlético", &[6]),
        ("спартак", &[7]),
        ("newell's (a)", &[8]),
        ("syd lodz", &[2]),
        ("brondby-syd", &[1]),
        ("brondby lodz", &[]),
        ("glowny", &[2]),
        ("super syd", &[3]),
        ("bolge", &[]),
        ("bolge&language=31", &[5]),
        ("malmo by&language=31", &[4]),
        ("gone&language=31", &[]),
        ("br.ndby", &[]),
        ("[a-z", &[]),
    ] {
        let (text, language) = typed.split_once('&').unwrap_or((typed, ""));
        let text = String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
        // With a status, the few matches are tested instead of all names.
        for more in ["", "status=inprogress"] {
            let query = format!("search={text}&{language}&{more}");
            assert_eq!(listed(&daemon, &query), expected, "{typed} {more}");
        }
    }
}

#[test]
fn a_word_that_very_many_names_have_is_found_too() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed([duel(1, "finished", &[]), duel(2, "finished", &[])].concat()));
    daemon.db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 11000)
         INSERT INTO participant (id, name, del) SELECT i, 'United', 'no' FROM n;
         UPDATE event_participants SET participantFK = 11000 WHERE id = 21",
    );
    assert_eq!(listed(&daemon, "search=united"), [2]);
    assert_eq!(listed(&daemon, "search=united+syd"), [2]);
}

on_both_servers!(a_search_ends_when_its_client_leaves_and_holds_up_no_other_list);
fn a_search_ends_when_its_client_leaves_and_holds_up_no_other_list(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed([record("event", 1).set("status_type", "inprogress")]));
    // Only a search reads this table, as the match has no sides.
    let mut lock = daemon.db.session();
    lock.execute("LOCK TABLES participant WRITE");
    let searches = || {
        daemon.db.column(
            "SELECT id FROM information_schema.processlist \
             WHERE db = DATABASE() AND info LIKE 'SELECT id FROM participant%'",
        )
    };
    let clients = Vec::from_iter((0..5).map(|at| {
        let mut client = TcpStream::connect(daemon.admin_port.address()).unwrap();
        write!(client, "GET /api/matches?search=nord{at} HTTP/1.1\r\nHost: localhost\r\n\r\n")
            .unwrap();
        client
    }));
    daemon.wait_for("a search", || !searches().is_empty());
    assert_eq!(listed(&daemon, "status=inprogress"), [1]);
    assert_eq!(searches().len(), 1);

    let kills = || -> u64 {
        daemon.db.rows("SHOW GLOBAL STATUS LIKE 'Com_kill'")[0]["Value"].parse().unwrap()
    };
    let before = kills();
    drop(clients);
    daemon.wait_for("the search to be killed", || kills() > before && searches().is_empty());
    lock.execute("UNLOCK TABLES");
    assert_eq!(listed(&daemon, "search=nord"), [0; 0]);
}
