//! Standings, statistics, venues, officials, translations and images.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::*;

fn owned(table: &str, id: i64, owner: &str, row: i64) -> Record {
    record(table, id).set("object", owner).set("objectFK", row)
}

on_every_engine!(a_match_has_its_tables_and_its_surroundings_in_the_readers_language);
fn a_match_has_its_tables_and_its_surroundings_in_the_readers_language(engine: Engine) {
    let daemon = Daemon::running(engine);
    let row = |id, standing, team, rank| {
        let row = record("standing_participant", id).set("standingFK", standing);
        row.set("participantFK", team).set("rank", rank)
    };
    let value = |id, row, code, value| {
        record("standing_data", id)
            .set("standing_participantsFK", row)
            .set("code", code)
            .set("value", value)
    };
    let name = |id, table, row, name| {
        owned("language", id, table, row).set("language_typeFK", 31).set("name", name)
    };
    let more = vec![
        owned("standing", 1, "tournament_stage", 1).set("standing_typeFK", 1),
        record("standing_type", 1).set("name", "League table"),
        owned("standing", 2, "event", 1).set("name", "Statistics"),
        owned("standing", 3, "tournament_stage", 1).set("del", "yes"),
        row(1, 1, 11, 10),
        row(2, 1, 12, 9),
        row(3, 1, 13, 1).set("del", "yes"),
        row(4, 2, 11, 0),
        value(1, 1, "points", 7),
        value(2, 2, "", 12).set("standing_type_paramFK", 1),
        value(3, 4, "corner", 5),
        record("standing_type_param", 1).set("code", "points"),
        record("venue", 7).set("name", "Harbour Park"),
        record("venue_object", 1).set("object_typeFK", 5).set("objectFK", 1).set("venueFK", 7),
        record("venue_object", 2).set("object_typeFK", 4).set("objectFK", 2).set("venueFK", 7),
        record("participant", 99).set("name", "Ida Fair"),
        property(1, 1, "assistant1_refereeFK", "98").set("type", "ref:participant"),
        property(2, 1, "refereeFK", "99").set("type", "ref:participant"),
        property(3, 1, "Spectators", "99").set("type", "metadata"),
        owned("image", 5, "participant", 12).set("type", "logo"),
        owned("image", 6, "participant", 11).set("type", "kit"),
        record("sport", 1).set("name", "Soccer"),
        name(1, "participant", 11, "Kuzey"),
        name(2, "sport", 1, "Futbol"),
        name(3, "participant", 12, "Süd").set("language_typeFK", 2),
    ];
    daemon.load(feed(
        [duel(1, "finished", &[]), duel(2, "finished", &[]), in_sport(1, 1), more].concat(),
    ));

    assert_eq!(
        get(&daemon, "/api/standings?stage=1&language=31"),
        json!({ "next": null, "standings": [{ "id": 1, "type": 1, "name": "League table", "rows": [
            { "rank": 9, "participant": 12, "name": "Syd", "logo": 5, "values": { "points": "12" } },
            { "rank": 10, "participant": 11, "name": "Kuzey", "logo": null, "values": { "points": "7" } },
        ] }] })
    );
    assert_eq!(get(&daemon, "/api/standings?stage=2")["standings"], json!([]));

    let game = get(&daemon, "/api/matches/1?include=details,odds&language=31");
    assert_eq!(fields(&game["sides"], "name logo"), json!([["Kuzey", null], ["Syd", 5]]));
    assert_eq!(game["sport"]["name"], "Futbol");
    assert_eq!(game["venue"], json!({ "id": 7, "name": "Harbour Park" }));
    assert_eq!(
        fields(&game["officials"], "role participant name"),
        json!([["referee", 99, "Ida Fair"], ["assistant1_referee", 98, null]])
    );
    assert_eq!(
        fields(&game["stats"][0]["rows"], "rank name values"),
        json!([[null, "Kuzey", { "corner": "5" }]])
    );
    let command = ["match", "1", "--odds", "--details", "--language", "31"];
    assert_eq!(daemon.cli(&command).succeeds().json(), game);
    assert_eq!(get(&daemon, "/api/matches/1")["sides"][0]["name"], "Nord");
    assert_eq!(get(&daemon, "/api/matches/2?include=details").get("venue"), Some(&Value::Null));
}

#[test]
fn an_image_is_served_as_what_its_bytes_are() {
    let daemon = Daemon::running(Engine::Sqlite);
    let image = |id, bytes: &str| {
        let text = STANDARD.encode(bytes);
        let lines = format!("{} {}", &text[..4], &text[4..]);
        record("image", id).set("contenttype", "text/html").set("value", lines)
    };
    let (gif, script) = ("GIF89a.", "<svg><script/></svg>");
    let broken = record("image", 4).set("value", "<no base64>");
    daemon.load(feed([image(1, gif), image(2, script), image(3, gif).set("del", "yes"), broken]));
    for (id, content_type, body) in [(1, "image/gif", gif), (2, "application/octet-stream", script)]
    {
        let reply = daemon.get(&format!("/api/images/{id}?v=2&language=x"));
        assert_eq!(
            (reply.headers["content-type"].to_str().unwrap(), &*reply.body),
            (content_type, body)
        );
        assert_eq!(reply.headers["x-content-type-options"], "nosniff");
    }
    for id in 3..=5 {
        assert_eq!(daemon.get(&format!("/api/images/{id}")).status, 404);
    }
}
