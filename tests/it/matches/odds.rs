//! The best prices, every bookmaker's offers, and their history.

use super::*;

fn at(offer: Record, n: i64, clock: &str) -> Record {
    offer.n(n).ut(&format!("2026-03-21 {clock}:00"))
}

#[test]
fn the_best_price_is_one_that_can_be_had_now() {
    let daemon = Daemon::running(Engine::Sqlite);
    let states = [("notstarted", 0), ("inprogress", 2), ("finished", 2), ("notstarted", 2)];
    let games = (1..).zip(states).flat_map(|(id, (status, goals))| {
        let offer = |at: i64, odds| offer(10 * id + at, id, odds).set("odds_providerFK", at);
        let odds = vec![
            outcome(id, id, ["1x2", "ord", "win"]).set("iparam", 10 * id + 1),
            outcome(10 + id, id, ["1x2", "1h", "draw"]),
            offer(1, 2.6),
            offer(2, 1.05).set("is_live", "yes"),
            offer(3, 9.0).set("is_live", "yes").set("is_single", "no"),
            offer(4, 3.0).set("outcomeFK", 10 + id),
        ];
        [duel(id, status, &[("runningscore", [goals, 0])]), odds].concat()
    });
    daemon.load(feed(games.chain([record("odds_provider", 2).set("betex", "yes")])));
    let list = get(&daemon, "/api/matches?ids=1,2,3,4&include=odds&type=1x2&scope=ord");
    let best = list["matches"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(best.map(|game| fields(&game["odds"], "side best exchange"))),
        json!([[[1, 2.6, false]], [[1, 1.05, true]], [], []])
    );
    let best = |query| {
        fields(&get(&daemon, &format!("/api/matches/1?include=odds{query}"))["odds"], "best")
    };
    assert_eq!(best(""), json!([[2.6], [3.0]]));
    assert_eq!(best("&providers=2,3"), json!([[1.05]]));
    assert_eq!(best("&scope=1h"), json!([[3.0]]));

    for address in ["odds?at=start", "odds/history?outcome=1"] {
        let reply = daemon.get(&format!("/api/matches/1/{address}"));
        assert_eq!(reply.status, 404);
        assert_mentions(&reply.body, &["[backup]", "backup.history"]);
    }
}

on_every_engine!(every_offer_is_given_now_and_as_it_was);
fn every_offer_is_given_now_and_as_it_was(engine: Engine) {
    let tables = "bettingoffer event event_participants outcome participant";
    let daemon = Daemon::on(Database::new(engine).with_tables(tables));
    let daemon = daemon.with("feed.time_zone = 'Europe/Copenhagen'\n[backup]").started();
    let price = |id, odds| offer(id, 1, odds).set("odds_providerFK", id);
    let same = [1, 2].map(|id| outcome(id, 1, ["1x2", "ord", "win"]).set("iparam", 11));
    daemon.load(feed([duel(1, "finished", &[]), same.into()].concat()));
    daemon
        .wait_for("history", || daemon.get("/api/matches/1/odds?at=start&live=yes").status == 200);
    for version in [
        at(price(1, 2.0), 0, "09:00"),
        at(price(2, 3.4).set("outcomeFK", 2), 0, "10:00"),
        at(price(1, 2.2).set("active", "no"), 2, "18:00"),
        // It comes late.
        at(price(1, 2.2), 1, "17:40"),
        at(price(3, 1.05).set("is_live", "yes"), 0, "18:20"),
        at(price(4, 5.0), 0, "11:00"),
        at(price(4, 5.0).set("del", "yes"), 1, "13:00"),
    ] {
        daemon.load(feed([version]));
    }
    for (query, expected) in [
        ("", json!([[1, 2.2, false], [2, 3.4, true], [3, 1.05, true]])),
        ("live=yes", json!([[3, 1.05, true]])),
        ("at=start", json!([[1, 2.2, true], [2, 3.4, true]])),
        ("at=2026-03-21T11:00:00Z&providers=1,4", json!([[1, 2.0, true], [4, 5.0, true]])),
    ] {
        let page = get(&daemon, &format!("/api/matches/1/odds?{query}"));
        assert_eq!(fields(&page["selections"], "outcome side"), json!([[1, 1]]), "{query}");
        assert_eq!(fields(&page["selections"][0]["offers"], "id odds active"), expected, "{query}");
    }
    assert_eq!(
        get(&daemon, "/api/matches/1/odds?at=2026-03-21T07:00:00Z")["selections"],
        json!([])
    );

    let moves = get(&daemon, "/api/matches/1/odds/history?outcome=1");
    assert_eq!(fields(&moves["offers"], "id outcome"), json!([[1, 1], [2, 1], [3, 1], [4, 1]]));
    assert_eq!(fields(&moves["offers"][3]["prices"], "active"), json!([[true], [false]]));
    assert_eq!(
        fields(&moves["offers"][0]["prices"], "at odds active"),
        json!([
            ["2026-03-21T08:00:00Z", 2.0, true],
            ["2026-03-21T16:40:00Z", 2.2, true],
            ["2026-03-21T17:00:00Z", 2.2, false]
        ])
    );
    assert_eq!(daemon.get("/api/matches/1/odds/history?outcome=3").status, 404);

    daemon
        .cli(&["backup", "prune", "--before", "2026-03-21 17:50", "--archive", "old.gz", "--yes"])
        .succeeds();
    let pruned =
        |at| get(&daemon, &format!("/api/matches/1/odds?at={at}"))["pruned_before"].clone();
    assert_eq!(pruned("2026-03-21T12:00:00Z"), "2026-03-21T16:50:00Z");
    assert_eq!(pruned("2026-03-21T16:55:00Z"), Value::Null);
}

#[test]
fn many_selections_and_many_prices_come_in_pages() {
    let daemon = Daemon::new(Engine::Sqlite).with("[backup]").started();
    daemon.load(feed(duel(1, "notstarted", &[])));
    daemon
        .wait_for("history", || daemon.get("/api/matches/1/odds?at=start&live=yes").status == 200);
    daemon.db.execute(
        "CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
           (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) SELECT i FROM n;
         INSERT INTO outcome (id, object, objectFK, type, scope, subtype, dparam)
           SELECT i, 'event', 1, 'ou', 'ord', 'over', i FROM n WHERE i <= 4000;
         INSERT INTO bettingoffer (id, outcomeFK, odds) SELECT i, i, 0.5 FROM n WHERE i <= 4000;
         INSERT INTO backup_bettingoffer_history (history_op, history_at, id, n, odds)
           SELECT 'update', '', 1, i, i FROM n",
    );
    let pages = |address: &str| {
        let mut pages = vec![get(&daemon, address)];
        while let next @ (Value::Number(_) | Value::String(_)) = &pages.last().unwrap()["next"] {
            pages.push(get(
                &daemon,
                &format!("{address}&after={}", next.to_string().trim_matches('"')),
            ));
        }
        assert_eq!(pages.len(), 2, "{address}");
        pages
    };
    let column = |pages: Vec<Value>, list: &str, field: &str| {
        let items = pages.iter().flat_map(|page| page.pointer(list).unwrap().as_array().unwrap());
        Vec::from_iter(items.map(|item| item[field].as_f64().unwrap() as i64))
    };
    let selections = column(pages("/api/matches/1/odds?type=ou"), "/selections", "outcome");
    assert_eq!(selections, Vec::from_iter(1..=4000));
    let prices = column(pages("/api/matches/1/odds/history?outcome=1"), "/offers/0/prices", "odds");
    assert_eq!(prices, Vec::from_iter(0..=20_000));
}
