//! Headless Chromium, driven through chromedriver's WebDriver protocol.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// They keep the browser from contacting anything but the page under test.
const FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
/// The protocol's own name for a reference to an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    session: String,
    _driver: Process,
    _port: Port,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (port, profile) = (Port::claim(), TempDir::new().unwrap());
        let driver =
            Process::spawn(Command::new("chromedriver").arg(format!("--port={}", port.number)));
        wait_for("chromedriver", || port.is_listening());
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let created =
            call(&port.url("/session"), json!({ "capabilities": { "alwaysMatch": wanted } }));
        let session =
            port.url(&format!("/session/{}", created.unwrap()["sessionId"].as_str().unwrap()));
        Self { session, _driver: driver, _port: port, _profile: profile }
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({ "url": url })).unwrap();
    }

    /// Opens another window beside the others, and switches to it.
    pub fn new_window(&self) -> Value {
        let window = self.command("window/new", json!({ "type": "window" })).unwrap();
        self.switch_to(&window);
        window
    }

    pub fn switch_to(&self, window: &Value) {
        self.command("window", json!({ "handle": window["handle"] })).unwrap();
    }

    pub fn set_time_zone(&self, name: &str) {
        let command =
            json!({ "cmd": "Emulation.setTimezoneOverride", "params": { "timezoneId": name } });
        self.command("goog/cdp/execute", command).unwrap();
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen });
        self.command("goog/cdp/execute", command).unwrap();
    }

    /// As the browser's own setting does. The usual size is 16.
    pub fn set_text_size(&self, pixels: u32) {
        let sizes = json!({ "fontSizes": { "standard": pixels, "fixed": pixels } });
        self.command("goog/cdp/execute", json!({ "cmd": "Page.setFontSizes", "params": sizes }))
            .unwrap();
    }

    /// Saves a picture of the screen, if `FEEDKEEPER_TEST_SCREENSHOTS` names a folder.
    pub fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("FEEDKEEPER_TEST_SCREENSHOTS") else { return };
        let command = json!({ "cmd": "Page.captureScreenshot", "params": {} });
        let picture = self.command("goog/cdp/execute", command).unwrap();
        let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{folder}/{name}.png"), picture).unwrap();
    }

    /// Clicks the first link or button whose text starts with `label`.
    #[track_caller]
    pub fn click(&self, label: &str) {
        let path = format!("(//a | //button)[starts-with(normalize-space(), '{label}')]");
        let found = self.command("element", json!({ "using": "xpath", "value": path })).unwrap();
        let element = found[ELEMENT].as_str().unwrap();
        self.command(&format!("element/{element}/click"), json!({})).unwrap();
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_to_evaluate(expression).unwrap()
    }

    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        wait_for(&format!("the page to say {text:?}"), || {
            let shown = self.try_to_evaluate("document.body.innerText").unwrap_or_default();
            shown.as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    #[track_caller]
    pub fn wait_for_value(&self, expression: &str, expected: impl Into<Value>) {
        let (expected, mut last) = (expected.into(), None);
        wait_for(&format!("{expression} to be {expected}"), || {
            let value = self.try_to_evaluate(expression);
            // Shown if the test fails.
            if last.replace(value.clone()).as_ref() != Some(&value) {
                eprintln!("waiting for {expected}, and found {value:?}");
            }
            value.is_ok_and(|value| value == expected)
        });
    }

    /// Script errors, failed loads and breaches of the page's policy, since the last call.
    pub fn complaints(&self) -> Value {
        self.command("se/log", json!({ "type": "browser" })).unwrap()
    }

    /// Fails while one page is giving way to the next.
    fn try_to_evaluate(&self, expression: &str) -> Result<Value, String> {
        self.command(
            "execute/sync",
            json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    fn command(&self, name: &str, parameters: Value) -> Result<Value, String> {
        call(&format!("{}/{name}", self.session), parameters)
    }
}

impl Drop for Browser {
    /// Killing the driver alone would leave the browser running.
    fn drop(&mut self) {
        request("DELETE", &self.session, &[], &[]);
    }
}

fn call(url: &str, parameters: Value) -> Result<Value, String> {
    let reply = request(
        "POST",
        url,
        &[("Content-Type", "application/json")],
        parameters.to_string().as_bytes(),
    );
    match serde_json::from_str::<Value>(&reply.body) {
        Ok(mut answer) if reply.status == 200 => Ok(answer["value"].take()),
        _ => Err(reply.body),
    }
}
