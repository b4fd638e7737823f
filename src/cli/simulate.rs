//! To be written.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<std::process::ExitCode, super::CliError> {
    Err(super::CliError::Usage("this command is not built yet".into()))
}
