//! `proofrail acts`: what a gate has on record, and an operator's word on its unknown acts.

mod text;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::PossibleValuesParser;
use proofrail_acts::{Act, Error, Filter, Pruning, STATES, Settlement, Store};
use proofrail_render::text::{counted, inert_json};
use serde_json::json;

pub(crate) use self::text::summary;
use crate::exit::{BadInput, Ending, Exit};
use crate::output::{Format, notice};

pub(crate) const EXIT_STATUSES: &str = "Exit status: 0 done; 1 the act cannot be settled, or the \
    store is damaged; 2 bad usage, or there is no such act or store, or it cannot be reached.";

/// The version of what `--format json` prints around acts.
const JSON_FORMAT: u32 = 1;
/// Keeps a URL's password out of the list of processes.
const STORE_VARIABLE: &str = "PROOFRAIL_STORE";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The gate's folder, SQLite file or postgresql:// URL [default: $PROOFRAIL_STORE, else .]
    #[arg(long, global = true, value_name = "FOLDER|URL")]
    store: Option<String>,
    /// The form of the result on standard output
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List acts: the unknown ones first, and then the latest
    List {
        /// Only this run's acts
        #[arg(long)]
        run: Option<String>,
        /// Only acts in this state; repeat it, or separate several with commas
        #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(STATES))]
        state: Vec<String>,
        /// How many to show at most
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Show all that is on record for one act
    Show {
        /// The act's id, which is also its idempotency key
        id: String,
    },
    /// Say what became of an unknown act; this runs nothing
    #[command(group = clap::ArgGroup::new("outcome").required(true))]
    Settle {
        /// The act's id
        id: String,
        /// It took effect
        #[arg(long, group = "outcome")]
        done: bool,
        /// It did not, and no longer can
        #[arg(long, group = "outcome")]
        not_done: bool,
        /// What you found, which the model is told
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Who says so, for the record [default: $USER]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
    /// Write every act as a line of JSON, for an audit
    Export {
        /// A new file [default: standard output]
        file: Option<PathBuf>,
    },
    /// Delete the acts of ended runs; none of them can run again
    Prune {
        /// How long a run must have been unchanged, such as 90d, 12h, 30m or 0s
        #[arg(long, value_name = "AGE", value_parser = parse_age)]
        older_than: Duration,
        /// Also prune runs with an ask or an approval that still waits
        #[arg(long)]
        waiting: bool,
        /// Count what would be deleted, and delete nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub(crate) fn run(Arguments { command, store, format }: Arguments) -> Ending {
    let location = store.or_else(|| variable(STORE_VARIABLE)).unwrap_or(".".to_owned());
    match Store::open(&location).map_err(Stop::from).and_then(|it| serve(&it, command, format)) {
        Ok(()) => Ok(Exit::Success),
        Err(Stop::Store(error @ (Error::Stale(_) | Error::Corrupt(_)))) => {
            notice(&error.to_string());
            Ok(Exit::Failed)
        }
        Err(Stop::Store(error)) => Err(error.into()),
        Err(Stop::Output(error)) => Err(error),
    }
}

enum Stop {
    Store(Error),
    Output(BadInput),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn serve(store: &Store, command: Command, format: Format) -> Result<(), Stop> {
    let show =
        |act: Act| format.print(text::record(&act), &json!({ "format": JSON_FORMAT, "act": act }));
    let printed = match command {
        Command::List { run, state, limit } => {
            let found = store.list(&Filter { run, states: state, limit })?;
            let json = json!({ "format": JSON_FORMAT, "acts": found.acts, "more": found.more });
            format.print(text::listing(&found), &json)
        }
        Command::Show { id } => show(store.show(&id)?),
        Command::Settle { id, done, not_done: _, note, by } => {
            let by = by.or_else(|| variable("USER"));
            show(store.settle(&id, &Settlement { done, by, note })?)
        }
        Command::Export { file: Some(file) } if file != Path::new("-") => {
            let acts = export_to(store, &file)?;
            let text = format!("Exported {}.\n", counted(acts, "act"));
            format.print(text, &json!({ "format": JSON_FORMAT, "acts": acts }))
        }
        Command::Export { .. } => match export(store, io::stdout().lock()) {
            Err(Error::Export(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            exported => return Ok(exported.map(drop)?),
        },
        Command::Prune { older_than, waiting, dry_run } => {
            let pruned = store.prune(&Pruning { older_than, waiting_too: waiting, dry_run })?;
            let json = json!({ "format": JSON_FORMAT, "dryRun": dry_run, "runs": pruned.runs, "acts": pruned.acts, "kept": pruned.kept });
            format.print(text::pruned(&pruned, dry_run), &json)
        }
    };
    printed.map_err(Stop::Output)
}

fn export(store: &Store, out: impl Write) -> Result<u64, Error> {
    let mut out = BufWriter::new(out);
    let acts = store.export(|act| writeln!(out, "{}", inert_json(&serde_json::to_string(act)?)))?;
    out.flush().map_err(Error::Export)?;
    Ok(acts)
}

/// The file appears whole or not at all, since pruning may follow, and only its owner can read it.
fn export_to(store: &Store, file: &Path) -> Result<u64, Stop> {
    let unwritable = |error: io::Error| Stop::Output(BadInput::at(file, error));
    if file.to_str().is_some_and(|name| name.contains("://")) {
        return Err(Stop::Output(BadInput("name the store with --store, and a file here".into())));
    }
    if file.symlink_metadata().is_ok() {
        return Err(unwritable(io::Error::other("it exists; an export needs a new file")));
    }
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    let acts = export(store, draft.as_file())?;
    draft.as_file().sync_all().map_err(unwritable)?;
    draft.persist_noclobber(file).map_err(|failure| unwritable(failure.error))?;
    std::fs::File::open(folder).and_then(|it| it.sync_all()).map_err(unwritable)?;
    Ok(acts)
}

fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds)
    });
    seconds.map(Duration::from_secs).ok_or("give a whole number and s, m, h or d, as in 90d")
}
