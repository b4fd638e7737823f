use std::net::{TcpStream, UdpSocket};

/// A loopback port that no other test takes while this is held, even while nothing listens on it.
pub struct Port {
    pub number: u16,
    /// Binding this port number in UDP reserves it across processes, until the holder ends.
    _claim: UdpSocket,
}

impl Port {
    pub fn claim() -> Self {
        // Below 32768, where the kernel starts to give ports to outgoing connections.
        let candidates = std::iter::repeat_with(|| fastrand::u16(20_000..32_000)).take(1000);
        candidates
            .filter_map(|number| {
                Some(Self { number, _claim: UdpSocket::bind(("127.0.0.1", number)).ok()? })
            })
            .find(|port| !port.is_listening())
            .expect("a free port")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(self.address()).is_ok()
    }
}
