//! The receiving end of a webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::support::*;

pub const SECRET_PATH: &str = "/services/not-for-logs";

pub struct Hook {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    refuses: bool,
    posts: Vec<Value>,
}

impl Hook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || listener.incoming().for_each(|it| _ = answer(it, &shared)));
        Self { url, state }
    }

    /// Settings that post at once. A busy machine can be slow or full, which is left out.
    pub fn settings(&self, ignored: &[&str]) -> String {
        let ignored = [ignored, &["disk_low", "falling_behind"]].concat();
        format!("[alerts]\nwebhook = {:?}\ndelay = '0s'\nignore = {ignored:?}", self.url)
    }

    pub fn refuse(&self, refuses: bool) {
        self.state.lock().refuses = refuses;
    }

    /// The posts about one kind of alert.
    pub fn posts(&self, kind: &str) -> Vec<Value> {
        let posts = self.state.lock().posts.clone();
        posts.into_iter().filter(|post| post["text"].as_str().unwrap().contains(kind)).collect()
    }

    /// Waits for as many posts about `kind` as `headings`, and checks how each begins.
    #[track_caller]
    pub fn expect(&self, kind: &str, headings: &[&str]) {
        wait_for(&format!("{headings:?} of {kind}"), || self.posts(kind).len() >= headings.len());
        let posts = self.posts(kind);
        let found = posts.iter().map(|post| post["text"].as_str().unwrap().split(':').next());
        assert_eq!(found.flatten().collect::<Vec<_>>(), headings, "{posts:?}");
    }
}

fn answer(stream: std::io::Result<TcpStream>, state: &Mutex<State>) -> std::io::Result<()> {
    let mut request = BufReader::new(stream?);
    let lines = (&mut request).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|it| !it.is_empty()).map(|it| it.to_lowercase()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    request.read_exact(&mut body)?;
    let is_right = head.contains(&format!("post {SECRET_PATH} http/1.1"))
        && head.contains(&"content-type: application/json".into());
    let mut state = state.lock();
    let status = if is_right && !state.refuses {
        state.posts.push(serde_json::from_slice(&body)?);
        "200 OK"
    } else {
        "503 Service Unavailable"
    };
    write!(request.get_mut(), "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}
