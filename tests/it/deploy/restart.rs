//! Restarts on a socket that outlives the process, as under systemd's descriptor store.

use std::io::{Write, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

/// Starts the daemon with `socket` as descriptor 3, as systemd does.
fn start_on(daemon: &Daemon, socket: &TcpListener) -> Process {
    let mut command = Command::new("sh");
    command.args(["-c", "LISTEN_FDS=1 LISTEN_PID=$$ exec \"$0\" run 3<&0 </dev/null"]);
    command.arg(env!("CARGO_BIN_EXE_feedkeeper")).current_dir(daemon.path(""));
    command.env("NOTIFY_SOCKET", daemon.path("notify"));
    Process::spawn_with_stdin(&mut command, OwnedFd::from(socket.try_clone().unwrap()).into())
}

#[test]
fn five_restarts_under_steady_pushes_refuse_none() {
    let daemon = Daemon::new(Engine::Sqlite);
    let socket = TcpListener::bind(daemon.push_port.address()).unwrap();
    let (pushed, done) = (AtomicU32::new(0), AtomicBool::new(false));
    // One sender connects for each push, and the others keep their connections alive.
    let push_steadily = |connections| {
        let settings = ureq::Agent::config_builder().proxy(None).max_idle_connections(connections);
        let agent = settings.timeout_global(Some(Duration::from_secs(90))).build().new_agent();
        while !done.load(Relaxed) {
            let push = sport((pushed.fetch_add(1, Relaxed) + 1).into());
            let mut reply = agent.post(daemon.push_port.url("/")).send(push).unwrap();
            assert_eq!(reply.body_mut().read_to_string().unwrap(), "XML_RECEIVED_OK");
        }
    };
    let _last_run = std::thread::scope(|scope| {
        let senders = [0, 1, 1].map(|connections| scope.spawn(move || push_steadily(connections)));
        let serve_some = || {
            let (run, before) = (start_on(&daemon, &socket), pushed.load(Relaxed));
            wait_for("some pushes", || {
                pushed.load(Relaxed) > before + 30 || senders.iter().any(|it| it.is_finished())
            });
            run
        };
        for _ in 0..5 {
            let mut run = serve_some();
            run.signal(Signal::TERM);
            run.finish().succeeds();
        }
        let run = serve_some();
        done.store(true, Relaxed);
        run
    });
    wait_for("the inbox to empty", || daemon.files("inbox").is_empty());
    assert_eq!(daemon.db.count("sport"), pushed.into_inner() as usize);
}

#[test]
fn more_waiting_pushes_than_max_uploads_are_all_taken() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.max_uploads = 4");
    let socket = TcpListener::bind(daemon.push_port.address()).unwrap();
    let send = |id| {
        let (mut stream, push) =
            (TcpStream::connect(daemon.push_port.address()).unwrap(), sport(id));
        write!(stream, "POST / HTTP/1.0\r\nContent-Length: {}\r\n\r\n{push}", push.len()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream
    };
    let waiting: Vec<_> = (1..=100).map(send).collect();
    let _run = start_on(&daemon, &socket);
    for stream in waiting {
        assert_mentions(&read_to_string(stream).unwrap(), &["XML_RECEIVED_OK"]);
    }
}

#[test]
fn a_stored_socket_for_another_address_is_closed_and_replaced() {
    let daemon = Daemon::new(Engine::Sqlite);
    let systemd = UnixDatagram::bind(daemon.path("notify")).unwrap();
    // It has the same port, so the new address cannot be bound while it listens.
    let old = TcpListener::bind(("0.0.0.0", daemon.push_port.number)).unwrap();
    let mut run = start_on(&daemon, &old);
    wait_for("the start", || !run.is_running() || daemon.admin_port.is_listening());
    daemon.push(sport(1));
    assert!(TcpStream::connect(("127.0.0.2", daemon.push_port.number)).is_err());
    let heard = [(); 2].map(|()| {
        let mut message = [0; 100];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    });
    assert_eq!(heard, ["FDSTOREREMOVE=1\nFDNAME=push\n", "FDSTORE=1\nFDNAME=push\n"]);
}
