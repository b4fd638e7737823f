use super::*;

/// Sends a push that leaves its connection open, and returns the reply in lower case.
fn push_on(stream: &mut TcpStream) -> String {
    let head = format!("POST / HTTP/1.1\r\nHost: x\r\n{}\r\n", length(FEED.len()));
    stream.write_all(&[head.as_bytes(), FEED].concat()).unwrap();
    let mut reply = String::new();
    while !reply.ends_with("XML_RECEIVED_OK") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        reply.push(byte[0].into());
    }
    reply.to_lowercase()
}

#[test]
fn a_stop_answers_every_connection_and_takes_pushes_meanwhile() {
    let listener = Listener::start("");
    let mut uploading = limits::invited(&listener, FEED.len());
    let [mut unread, mut kept_alive, mut idle] =
        [(); 3].map(|()| TcpStream::connect(listener.address).unwrap());
    assert!(!push_on(&mut kept_alive).contains("connection: close"));
    push_on(&mut idle);

    listener.stop.cancel();
    for stream in [&mut unread, &mut kept_alive] {
        assert!(push_on(stream).contains("connection: close"));
    }
    assert_eq!(idle.read(&mut [0]).unwrap(), 0);
    assert_eq!(listener.post("", FEED).status, 200);
    uploading.write_all(FEED).unwrap();
    assert_eq!(Reply::from(uploading).status, 200);
    wait_until("the listener has stopped", || listener.server.is_finished());
    assert!(TcpStream::connect(listener.address).is_err());
    assert_eq!(listener.take_stored(), [FEED; 6]);
}
