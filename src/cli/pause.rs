//! `feedkeeper pause` and `feedkeeper resume`.

use std::process::ExitCode;

use super::CliError;
use super::output::say;
use crate::app::App;
use crate::config::Config;
use crate::ingest::pause::set_paused;
use crate::status::LastPause;

pub async fn run(config: Config, paused: bool) -> Result<ExitCode, CliError> {
    let app = App::open(config)?;
    let database = &app.database;
    let was_paused = set_paused(database, paused).await?;
    LastPause::now(paused).save(&app);
    match (was_paused, paused) {
        (false, true) => {
            say!("Paused {database}. Pushes are accepted and queued until `feedkeeper resume`.")?
        }
        (true, true) => say!("The feed was already paused.")?,
        (true, false) => say!("Resumed.")?,
        (false, false) => say!("The feed was not paused.")?,
    }
    Ok(ExitCode::SUCCESS)
}
