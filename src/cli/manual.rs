//! Shell completions and the man page, both made from the command line's own definition.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{Cli, CliError};

const DESCRIPTION: &str = "feedkeeper receives SpoCoSy XML pushes over HTTP, and acknowledges each \
    once it is safe on disk, in the inbox. It lists the file in the table saved_xml, loads it into \
    MySQL, MariaDB or SQLite, and moves it to Parsed/, or to Error/ with a reason. Where the \
    package is installed, run commands as the service's user: sudo -u feedkeeper feedkeeper status.";

/// Each section's title, and its terms with their meanings.
const REFERENCE: [(&str, &[(&str, &str)]); 3] = [
    (
        "EXIT STATUS",
        &[
            ("0", "Done."),
            ("1", "Failed, or found a difference."),
            ("2", "Wrong usage or settings."),
        ],
    ),
    (
        "ENVIRONMENT",
        &[
            ("FEEDKEEPER_CONFIG", "The settings file, unless --config names one."),
            (
                "FEEDKEEPER_<SECTION>__<KEY>",
                "A setting, which wins over the file: FEEDKEEPER_PUSH__LISTEN, FEEDKEEPER_DATA_DIR.",
            ),
            ("RUST_LOG", "What to log, such as warn,feedkeeper=debug."),
        ],
    ),
    (
        "FILES",
        &[
            (
                "./feedkeeper.toml, /etc/feedkeeper/feedkeeper.toml",
                "The settings: the first that exists. The packaged file explains every key.",
            ),
            ("/etc/feedkeeper/database.url", "The packaged service's database URL."),
            ("/etc/feedkeeper/push.token", "Its tokens for pushing, one a line."),
            ("/var/lib/feedkeeper", "Its data_dir, which is ./data by default."),
            ("<data_dir>/inbox", "Files that wait to be loaded."),
            ("<data_dir>/Parsed", "Loaded files, in a folder or a .tar.gz for each day."),
            ("<data_dir>/Error", "Refused files, each with a .reason.txt."),
            ("/usr/share/doc/feedkeeper", "The manual. Start with docs/production.md."),
        ],
    ),
];

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell that is to read the script
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {}

pub fn completions(args: CompletionsArgs) -> Result<ExitCode, CliError> {
    // The generators would offer hidden commands too.
    let all = Cli::command();
    let mut shown = Command::new("feedkeeper")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(visible(&all));
    // The generators panic on a closed pipe, so they write to a buffer.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut shown, "feedkeeper", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// One page for all commands, so that one search finds any option.
pub fn man(_args: ManArgs) -> Result<ExitCode, CliError> {
    let mut program = Cli::command().disable_help_subcommand(true).long_about(DESCRIPTION);
    program.build();
    let (head, out) = (Man::new(program.clone()).title("FEEDKEEPER"), &mut io::stdout().lock());
    head.render_title(out)?;
    head.render_name_section(out)?;
    head.render_synopsis_section(out)?;
    head.render_description_section(out)?;
    head.render_options_section(out)?;

    let mut page = Roff::new();
    page.control("SH", ["COMMANDS"]);
    visible(&program).for_each(|command| describe(command, &mut page));
    for (title, terms) in REFERENCE {
        page.control("SH", [title]);
        terms.iter().for_each(|(term, meaning)| define(term, meaning, &mut page));
    }
    page.to_writer(out)?;
    Ok(ExitCode::SUCCESS)
}

fn visible(parent: &Command) -> impl Iterator<Item = &Command> {
    parent.get_subcommands().filter(|command| !command.is_hide_set())
}

fn describe(command: &Command, page: &mut Roff) {
    if command.has_subcommands() {
        return visible(command).for_each(|command| describe(command, page));
    }
    let is_own =
        |it: &&Arg| !it.is_hide_set() && !["config", "help"].contains(&it.get_id().as_str());
    let operands = command.get_positionals().filter(is_own).map(|it| format!(" {it}"));
    let name = command.get_bin_name().unwrap_or_default();
    page.control("SS", [format!("{name}{}", operands.collect::<String>()).as_str()]);
    let about = command.get_long_about().or(command.get_about());
    for paragraph in about.into_iter().chain(command.get_after_help()) {
        page.control("PP", []).text([roman(paragraph.to_string())]);
    }
    for argument in command.get_arguments().filter(is_own) {
        define(&argument.to_string(), &meaning(argument), page);
    }
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_long_help().or(argument.get_help());
    let mut meaning = help.map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices: Vec<_> = choices.iter().map(|choice| choice.get_name().into()).collect();
        let defaults = argument.get_default_values().iter().map(|it| it.to_string_lossy());
        for (label, values) in [("one of", choices), ("default", defaults.collect())] {
            if !values.is_empty() {
                meaning += &format!(" [{label}: {}]", values.join(", "));
            }
        }
    }
    meaning
}

fn define(term: &str, meaning: &str, page: &mut Roff) {
    page.control("TP", []).text([bold(term)]).text([roman(meaning)]);
}
