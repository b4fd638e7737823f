//! Tests against the real listener on loopback, spoken to byte by byte.

mod access;
mod fuzz;
mod limits;
mod stop;
mod tls;
mod transports;

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::Compression;
use flate2::write::GzEncoder;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::*;
use crate::config::Config;

const FEED: &[u8] =
    "<spocosy><a b=\"Brøndby &amp; Sons + 100%25 &xml=⚽\"/></spocosy>\r\n".as_bytes();
const MULTIPART: &str = "Content-Type: multipart/form-data; boundary=cut\r\n";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded\r\n";
const CHUNKED: &str = "Transfer-Encoding: chunked\r\n";

struct Listener {
    address: SocketAddr,
    config: Config,
    spool: Arc<Spool>,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
    server: tokio::task::JoinHandle<io::Result<()>>,
    _runtime: Runtime,
    _root: TempDir,
}

impl Listener {
    /// `settings` are the lines of a `[push]` section.
    fn start(settings: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut push: Push =
            toml::from_str(&format!("listen = '127.0.0.1:0'\n{settings}")).unwrap();
        push.min_free.get_or_insert_default();
        let config = Config { data_dir: root.path().into(), push, ..Config::default() };
        let (spool, metrics) = (Arc::new(Spool::open(&config).unwrap()), Arc::<Metrics>::default());
        let runtime = Runtime::new().unwrap();
        let started = runtime
            .block_on(async { Receiver::bind(&config.push, spool.clone(), metrics.clone()) });
        let receiver = started.unwrap();
        let (address, stop) = (receiver.address, receiver.stop_token());
        let server = runtime.spawn(receiver.run());
        Self { address, config, spool, metrics, stop, server, _runtime: runtime, _root: root }
    }

    /// Connects and sends a request's head.
    fn open(&self, target: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let head = format!("{target} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}\r\n");
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    fn post_to(&self, path: &str, headers: &str, body: &[u8]) -> Reply {
        let mut stream = self.open(&format!("POST {path}"), &(length(body.len()) + headers));
        stream.write_all(body).unwrap();
        Reply::from(stream)
    }

    fn post(&self, headers: &str, body: &[u8]) -> Reply {
        self.post_to("/receive.php", headers, body)
    }

    /// Empties the inbox, which must hold no unfinished upload, and returns what was in it.
    fn take_stored(&self) -> Vec<Vec<u8>> {
        let stored = take_stored(&self.spool);
        assert_eq!(fs::read_dir(self.config.inbox_dir()).unwrap().count(), 0);
        stored
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

struct Reply {
    status: u16,
    /// Headers and body.
    text: String,
}

impl<R: Read> From<R> for Reply {
    fn from(mut stream: R) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let status = text[9..12].parse().unwrap();
        assert_eq!(text.ends_with("\r\n\r\nXML_RECEIVED_OK"), status == 200, "{text}");
        assert_eq!(text.contains("RECEIVED_OK"), status == 200, "{text}");
        Self { status, text }
    }
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(8), "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn take_stored(spool: &Spool) -> Vec<Vec<u8>> {
    let take = |name: &str| {
        let bytes = fs::read(spool.inbox_path(name)).unwrap();
        assert_eq!(name.ends_with(".gz"), bytes.starts_with(&crate::feed::GZIP_MAGIC));
        fs::remove_file(spool.inbox_path(name)).unwrap();
        bytes
    };
    spool.waiting().unwrap().iter().map(|file| take(&file.name)).collect()
}

fn length(bytes: usize) -> String {
    format!("Content-Length: {bytes}\r\n")
}

fn chunked(body: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", body.len()).as_bytes(), body, b"\r\n0\r\n\r\n"].concat()
}

/// Each field is what follows `name=` in its header, and its content.
fn multipart(fields: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(name, content): &(&str, &[u8])| {
        let head = format!("--cut\r\nContent-Disposition: form-data; name={name}\r\n\r\n");
        [head.as_bytes(), content, b"\r\n"].concat()
    };
    fields.iter().flat_map(part).chain(*b"--cut--\r\n").collect()
}

fn urlencoded(content: &[u8]) -> Vec<u8> {
    format!("xml={}", percent_encode(content, NON_ALPHANUMERIC)).replace("%20", "+").into()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}
