//! A network between the daemon and a database server, which the test can break.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use url::Url;

use super::{Port, RUNTIME};

/// The client protocol's request to end the session.
const QUIT: [u8; 5] = [1, 0, 0, 0, 1];

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    Silent,
    Cut,
}

struct Link {
    server: String,
    state: watch::Sender<State>,
    /// Text that marks the transaction whose commit is to go unanswered.
    doomed: Mutex<Option<String>>,
    saw_bundled_commit: AtomicBool,
}

pub struct Proxy {
    /// The database's URL through the proxy, without TLS so that the proxy can read the queries.
    pub url: String,
    link: Arc<Link>,
    accepting: JoinHandle<()>,
    _port: Port,
}

impl Proxy {
    pub fn to(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(3306));
        let link = Arc::new(Link {
            server,
            state: watch::Sender::new(State::Open),
            doomed: Mutex::default(),
            saw_bundled_commit: AtomicBool::default(),
        });
        let port = Port::claim();
        let listener = RUNTIME.block_on(TcpListener::bind(port.address())).unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(port.number)).unwrap();
        url.set_query(Some("ssl-mode=disabled"));
        let accepting = RUNTIME.spawn(accept(listener, link.clone()));
        Self { url: url.into(), link, accepting, _port: port }
    }

    /// Closes every connection, and new ones at once.
    pub fn cut(&self) {
        self.link.state.send_replace(State::Cut);
        RUNTIME.block_on(self.link.state.closed());
    }

    /// Passes nothing on in either direction, not even that one side has closed.
    pub fn silence(&self) {
        self.link.state.send_replace(State::Silent);
    }

    pub fn restore(&self) {
        self.link.state.send_replace(State::Open);
    }

    /// The next transaction whose statements contain `text` commits, but its sender only sees the
    /// connection close. With an empty `text`, that is the next commit of any kind.
    pub fn lose_reply_to_commit_of(&self, text: &str) {
        *self.link.doomed.lock() = Some(text.into());
    }

    /// True until the commit that was asked for has come by.
    pub fn awaits_commit(&self) -> bool {
        self.link.doomed.lock().is_some()
    }

    /// Whether a commit has come in one request with other statements.
    pub fn saw_bundled_commit(&self) -> bool {
        self.link.saw_bundled_commit.load(Ordering::Relaxed)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

async fn accept(listener: TcpListener, link: Arc<Link>) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let link = link.clone();
        connections.spawn(async move {
            tokio::select! {
                biased;
                () = link.reaches(State::Cut) => {}
                _ = link.relay(client) => {}
            }
        });
    }
}

impl Link {
    async fn reaches(&self, wanted: State) {
        let _ = self.state.subscribe().wait_for(|state| *state == wanted).await;
    }

    async fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(&self.server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = server.split();
        let doomed_commit = tokio::select! {
            commit = self.requests(&mut from_client, &mut to_server) => commit.ok(),
            _ = self.replies(&mut from_server, &mut to_client) => None,
        };
        if let Some(commit) = doomed_commit {
            // The server closes only after it has run the commit.
            server.write_all(&[&commit[..], &QUIT].concat()).await?;
            tokio::io::copy(&mut server, &mut tokio::io::sink()).await?;
        }
        self.reaches(State::Open).await;
        Ok(())
    }

    /// Passes packets on until the doomed commit, which it returns instead.
    async fn requests(
        &self,
        client: &mut ReadHalf<'_>,
        server: &mut WriteHalf<'_>,
    ) -> io::Result<Vec<u8>> {
        let mut marked = false;
        loop {
            let packet = read_packet(client).await?;
            self.reaches(State::Open).await;
            if let Some(text) = &*self.doomed.lock() {
                marked |= memchr::memmem::find(&packet, text.as_bytes()).is_some();
            }
            let commits = packet.strip_suffix(b";").unwrap_or(&packet).ends_with(b"COMMIT");
            // After the header, a byte says that this is a query.
            if commits && &packet[5..] != b"COMMIT" {
                self.saw_bundled_commit.store(true, Ordering::Relaxed);
            }
            if commits && std::mem::take(&mut marked) && self.doomed.lock().take().is_some() {
                return Ok(packet);
            }
            server.write_all(&packet).await?;
        }
    }

    async fn replies(
        &self,
        server: &mut ReadHalf<'_>,
        client: &mut WriteHalf<'_>,
    ) -> io::Result<()> {
        let mut bytes = vec![0; 64 * 1024];
        while let length @ 1.. = server.read(&mut bytes).await? {
            self.reaches(State::Open).await;
            client.write_all(&bytes[..length]).await?;
        }
        Ok(())
    }
}

/// A packet is three bytes of length, one of sequence, and its content.
async fn read_packet(from: &mut ReadHalf<'_>) -> io::Result<Vec<u8>> {
    let mut packet = vec![0; 4];
    from.read_exact(&mut packet).await?;
    let length = u32::from_le_bytes([packet[0], packet[1], packet[2], 0]) as usize;
    packet.resize(4 + length, 0);
    from.read_exact(&mut packet[4..]).await?;
    Ok(packet)
}
