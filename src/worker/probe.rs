//! The child process in which the daemon parses files that may have crashed it. It reads a JSON
//! list of file names from standard input, and prints a dot before each file and after the last.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::catalog::Catalog;
use crate::config::Config;
use crate::feed::{Options, Reader};
use crate::ingest::loader::{Reporting, next_item};

/// Far more than the parser's limits allow. Beyond it an allocation aborts. Otherwise the kernel
/// would send a kill, which cannot be told from any other kill.
const MAX_MEMORY: u64 = 512 << 20;

/// The parser may use `cpu_timeout` seconds of processor time without reading on.
pub fn run(config: &Config, cpu_timeout: u64) -> io::Result<()> {
    let names: Vec<String> = serde_json::from_reader(io::stdin().lock())?;
    let options = Options {
        time_zone: config.feed.time_zone.clone(),
        max_size: Some(config.push.max_size.as_u64()),
    };
    limit(Resource::Core, 0);
    if let Some(reserved) = reserved_memory() {
        limit(Resource::Data, reserved + MAX_MEMORY);
    }
    // The limit is on CPU time, so that a slow disk or a busy machine is never blamed on a file.
    // One thread cannot have used more CPU time than has elapsed.
    let started = Instant::now();
    let allow_more_time =
        move || limit(Resource::Cpu, started.elapsed().as_secs() + 1 + cpu_timeout);
    let report = || io::stdout().write_all(b".").and_then(|()| io::stdout().flush());
    for name in names {
        report()?;
        let Ok(file) = File::open(config.inbox_dir().join(name)) else { continue };
        let mut reader =
            Reader::new(Reporting(file, allow_more_time), Catalog::built_in(), &options);
        // A fault is not a crash. The daemon reports it when it loads the file.
        while let Ok(Some(_)) = next_item(&mut reader) {}
    }
    report()
}

/// What the allocator has mapped in advance, which counts against the limit too.
fn reserved_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmData:").nth(1)?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

fn limit(resource: Resource, max: u64) {
    // It fails only where the system's own limit is lower already.
    let _ = setrlimit(resource, Rlimit { current: Some(max), ..getrlimit(resource) });
}
