//! Lets the caller of a long read slow it down, or end it.

use std::io::{self, Read};

use tokio_util::sync::CancellationToken;

/// Called before each read. It may sleep, and once it has failed it keeps failing.
pub type Pace<'a> = &'a dyn Fn() -> io::Result<()>;

/// The pace of a command: full speed until it is told to stop.
pub fn until_stopped(stop: &CancellationToken) -> impl Fn() -> io::Result<()> {
    || if stop.is_cancelled() { Err(io::Error::other("it was told to stop")) } else { Ok(()) }
}

pub(super) struct Paced<'a, R>(pub R, pub Pace<'a>);

impl<R: Read> Read for Paced<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1()?;
        self.0.read(buffer)
    }
}
