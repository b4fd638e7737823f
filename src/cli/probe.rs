//! The child in which the daemon tries files that may have crashed it. It takes the names of
//! waiting files as a JSON list on standard input, and prints a dot before each and after the last.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::CliError;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::feed::{Options, Reader};
use crate::loader::{Reporting, next_item};

/// Far above what the parser's limits allow it. Past this an allocation aborts, where the kernel
/// would otherwise answer with a kill that looks like anybody's.
const MOST_MEMORY: u64 = 512 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Seconds of processor time that the parser may take without reading on
    #[arg(long, default_value_t = 20)]
    patience: u64,
}

pub fn run(Args { patience }: Args, config: &Config) -> Result<ExitCode, CliError> {
    let names: Vec<String> =
        serde_json::from_reader(io::stdin().lock()).map_err(io::Error::from)?;
    let options = Options {
        time_zone: config.feed.time_zone.clone(),
        max_size: Some(config.push.max_size.as_u64()),
    };
    limit(Resource::Core, 0);
    if let Some(reserved) = reserved_memory() {
        limit(Resource::Data, reserved + MOST_MEMORY);
    }
    // Processor time, so that a slow disk or a busy machine is never held against a file.
    // One thread cannot have used more of it than has passed.
    let started = Instant::now();
    let allow_more_time = move || limit(Resource::Cpu, started.elapsed().as_secs() + 1 + patience);
    let report = || io::stdout().write_all(b".").and_then(|()| io::stdout().flush());
    for name in names {
        report()?;
        let Ok(file) = File::open(config.inbox_dir().join(name)) else { continue };
        let mut reader =
            Reader::new(Reporting(file, allow_more_time), Catalog::built_in(), &options);
        // A fault is no death, and the daemon will find it for itself.
        while let Ok(Some(_)) = next_item(&mut reader) {}
    }
    report()?;
    Ok(ExitCode::SUCCESS)
}

/// What the allocator has mapped in advance, which counts against the limit too.
fn reserved_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmData:").nth(1)?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

fn limit(resource: Resource, most: u64) {
    // It fails only where the system's own limit is lower already.
    let _ = setrlimit(resource, Rlimit { current: Some(most), ..getrlimit(resource) });
}
