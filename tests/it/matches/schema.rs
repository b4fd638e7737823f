//! `/api/openapi.json` against real replies.

use std::collections::BTreeSet;

use super::*;

const SETTINGS: &str = "
    admin = { token = 'admin-token-0123456789', read_token = 'read-token-0123456789', allow_origins = ['*'] }
    [changes]
    [backup]
    [[reports]]
    name = 'sports'
    every = '1h'
    query = 'sports.sql'";

fn ask(daemon: &Daemon, path: &str) -> Reply {
    let headers =
        [("Authorization", "Bearer read-token-0123456789"), ("Origin", "https://site.example")];
    request("GET", &daemon.admin_port.url(path), &headers, &[])
}

struct Schema(Value);

impl Schema {
    #[track_caller]
    fn assert_valid(&self, pointer: &str, reply: &Value) {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        compiler.add_resource("file:///api.json", self.0.clone()).unwrap();
        let schema =
            compiler.compile(&format!("file:///api.json#{pointer}"), &mut schemas).unwrap();
        if let Err(error) = schemas.validate(reply, schema) {
            panic!("{pointer}: {error:#}");
        }
        let mut described = BTreeSet::new();
        self.collect_fields(self.0.pointer(pointer).unwrap(), reply, "", &mut described);
        let missing =
            Vec::from_iter(fields_of(reply, "").into_iter().filter(|it| !described.contains(it)));
        assert!(missing.is_empty(), "{pointer} does not describe {missing:?}");
    }

    /// Validation allows fields that a schema lacks, so they are compared by their paths.
    fn collect_fields(
        &self,
        schema: &Value,
        value: &Value,
        path: &str,
        found: &mut BTreeSet<String>,
    ) {
        let target = schema["$ref"].as_str().and_then(|to| self.0.pointer(&to[1..]));
        let parts =
            ["allOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        for part in parts.chain(target) {
            self.collect_fields(part, value, path, found);
        }
        for item in value.as_array().into_iter().flatten().filter(|_| schema.get("items").is_some())
        {
            self.collect_fields(&schema["items"], item, path, found);
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let path = format!("{path}/{name}");
            if let Some(schema) = schema["properties"].get(name) {
                self.collect_fields(schema, field, &path, found);
                found.insert(path);
            } else if schema["type"] == "object" && schema.get("properties").is_none() {
                found.extend(fields_of(field, &path).into_iter().chain([path]));
            }
        }
    }
}

fn fields_of(value: &Value, path: &str) -> BTreeSet<String> {
    let items = value.as_array().into_iter().flatten().flat_map(|item| fields_of(item, path));
    let fields = value.as_object().into_iter().flatten().flat_map(|(name, field)| {
        let path = format!("{path}/{name}");
        fields_of(field, &path).into_iter().chain([path])
    });
    items.chain(fields).collect()
}

#[test]
fn every_data_route_takes_the_read_token_and_answers_as_the_schema_says() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("sports.sql", "SELECT id, name FROM sport");
    let daemon = daemon.with(SETTINGS).started();
    daemon.cli(&["simulate", "--matches", "1", "--pushes", "420", "--output", "day"]).succeeds();
    daemon.cli(&["import", "day"]).succeeds();
    let gaps = vec![
        record("event", 9000),
        outcome(9000, 9000, ["", "", ""]).set("outcome_typeFK", 404),
        offer(9000, 9000, 2.0),
    ];
    daemon.load(feed(gaps));
    let first = |sql| daemon.db.column(sql).swap_remove(0);
    let outcome = first(
        "SELECT outcomeFK FROM bettingoffer WHERE outcomeFK IN (SELECT id FROM outcome WHERE objectFK = 1)",
    );
    let stage = first("SELECT objectFK FROM standing WHERE object = 'tournament_stage'");
    let events = daemon.db.column("SELECT id FROM event");
    let ready = ["/reports/sports.json", "/api/matches/1/odds?at=start"];
    daemon.wait_for("the report and history", || {
        ready.iter().all(|it| ask(&daemon, it).status == 200)
    });

    let mut cases = vec![
        (
            "/api/matches",
            format!("/api/matches?ids={}&include=odds&type=1x2&scope=ord", events.join(",")),
        ),
        ("/api/matches", "/api/matches?limit=0".into()),
        ("/api/matches/{id}", "/api/matches/404".into()),
        ("/api/matches/{id}/odds", "/api/matches/1/odds".into()),
        ("/api/matches/{id}/odds", "/api/matches/9000/odds".into()),
        (
            "/api/matches/{id}/odds/history",
            format!("/api/matches/1/odds/history?outcome={outcome}"),
        ),
        ("/api/standings", format!("/api/standings?stage={stage}")),
        ("/api/images/{id}", "/api/images/404404".into()),
        ("/api/changes", "/api/changes".into()),
        ("/api/changes", "/api/changes?after=ffff-000000000001".into()),
        ("/api/changes/stream", "/api/changes/stream?table=none".into()),
        ("/reports/{file}", "/reports/sports.json".into()),
        ("/api/openapi.json", "/api/openapi.json".into()),
    ];
    cases.extend(
        events
            .iter()
            .map(|id| ("/api/matches/{id}", format!("/api/matches/{id}?include=odds,details"))),
    );
    let schema = Schema(serde_json::from_str(&ask(&daemon, "/api/openapi.json").body).unwrap());
    let routes = schema.0["paths"].as_object().unwrap();
    assert_eq!(
        BTreeSet::from_iter(routes.keys().map(String::as_str)),
        cases.iter().map(|it| it.0).collect()
    );
    for (route, address) in &cases {
        assert_eq!(daemon.get(address).status, 401, "{address}");
        let reply = ask(&daemon, address);
        assert!(reply.status != 401 && reply.status < 500, "{address}: {}", reply.body);
        assert_eq!(reply.headers["access-control-allow-origin"], "https://site.example");
        assert!(reply.status != 200 || reply.headers.contains_key("etag"), "{address}");
        let status = reply.status.to_string();
        let status = if routes[*route]["get"]["responses"].get(&status).is_some() {
            &status
        } else {
            "default"
        };
        let route = route.replace('/', "~1");
        let pointer =
            format!("/paths/{route}/get/responses/{status}/content/application~1json/schema");
        schema.assert_valid(&pointer, &serde_json::from_str(&reply.body).unwrap());
    }
    let stream =
        daemon.admin_port.url("/api/changes/stream?after=start&token=read-token-0123456789");
    let mut events = Events::open(&stream, &[]).unwrap();
    for (kind, name) in [("alive", "Feed"), ("change", "ChangeEntry")] {
        schema.assert_valid(&format!("/components/schemas/{name}"), &events.first(kind).data);
    }
    assert_eq!(ask(&daemon, "/api/status").status, 401);
}
