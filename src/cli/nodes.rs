//! To be written.

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(
    _args: Args,
    _config: crate::config::Config,
) -> Result<std::process::ExitCode, super::CliError> {
    Err(super::CliError::Usage("this command is not built yet".into()))
}
