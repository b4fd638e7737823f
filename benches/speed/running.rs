//! The daemon under measurement, and a client that takes little of the machine.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Child;
use std::time::{Duration, Instant};

use crate::support::{Daemon, wait_for};

/// Longer than any run takes.
const GIVE_UP: Duration = Duration::from_secs(900);

pub struct Running(pub Child);

impl Running {
    /// Logs as usual, to a file.
    pub fn start(daemon: &Daemon) -> Self {
        let log = fs::File::create(daemon.path("log")).unwrap();
        Self(daemon.command(&["run"]).stderr(log).spawn().unwrap())
    }

    /// 0 once it has ended.
    pub fn peak_mib(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
        words.nth(1).map_or(0.0, |kib| kib.parse::<f64>().unwrap() / 1024.0)
    }

    /// User and system time, which Linux counts in hundredths of a second.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Leaves files in the inbox as an outage would, starts the daemon, and times it until the last
/// is in Parsed/.
pub fn drain(daemon: &Daemon, files: impl Iterator<Item: AsRef<[u8]>>) -> (f64, Running) {
    let (now, mut last) = (jiff::Timestamp::now(), PathBuf::new());
    fs::create_dir_all(daemon.path("data/inbox")).unwrap();
    for (at, file) in (0..).zip(files) {
        let arrived = (now + Duration::from_micros(at)).strftime("%Y%m%dT%H%M%S%.6f");
        last = daemon.path(&format!("data/inbox/push-{arrived}Z.xml"));
        fs::write(&last, file).unwrap();
    }
    rustix::fs::sync();
    let (started, running) = (Instant::now(), Running::start(daemon));
    wait_until(|| !last.exists());
    let seconds = started.elapsed().as_secs_f64();
    assert!(daemon.files("inbox").is_empty() && daemon.files("Error").is_empty());
    (seconds, running)
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < GIVE_UP, "the daemon did not finish");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// One kept-alive connection that posts as the provider does.
pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(daemon: &Daemon) -> Self {
        wait_for("the listener", || daemon.push_port.is_listening());
        let stream = TcpStream::connect(daemon.push_port.address()).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn push(&mut self, document: &[u8]) {
        self.push_from(document, document.len() as u64);
    }

    pub fn push_from(&mut self, document: impl Read, size: u64) {
        let start = "--cut\r\nContent-Disposition: form-data; name=\"xml\"\r\n\r\n";
        let end = "\r\n--cut--\r\n";
        let head = format!(
            "POST /hooks/push HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=cut\r\n\
             Content-Length: {}\r\n\r\n{start}",
            size + (start.len() + end.len()) as u64
        );
        let mut out = io::BufWriter::with_capacity(1 << 16, self.0.get_ref());
        io::copy(&mut head.as_bytes().chain(document).chain(end.as_bytes()), &mut out).unwrap();
        out.flush().unwrap();
        drop(out);
        self.0.by_ref().lines().map(Result::unwrap).find(String::is_empty).expect("a reply");
        let mut reply = [0; 15];
        self.0.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"XML_RECEIVED_OK");
    }
}
