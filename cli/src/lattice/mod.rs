//! `proofrail lattice`: looks at a workspace's plan, checks it and moves it.

mod tree;

use std::path::{Path, PathBuf};

use proofrail_agent::host::Host;
use proofrail_core::lattice::{Error, Lattice, Reason, Transfer, params};
use proofrail_core::{StoreError, Workspace};
use proofrail_render::text::{counted, printable};
use serde::Serialize;
use serde_json::json;

use crate::exit::{BadInput, Ending, Exit};
use crate::output::{Format, notice};

/// The version of what `--format json` prints.
const JSON_FORMAT: u32 = 1;
/// Who the ledger says made a change from the command line.
const SESSION: &str = "person";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The workspace
    #[arg(long, global = true, default_value = ".")]
    dir: PathBuf,
    /// The form of the result on standard output
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the plan as a tree, with the lease, the debt and the evidence
    Status {
        /// Show this node in full, and what is under it
        node: Option<String>,
        /// How many nodes to show from the top, besides the way to the next work
        #[arg(long, value_name = "N", default_value_t = 60)]
        max_nodes: u64,
    },
    /// Replay the ledger and compare it with the plan; exit 1 on any difference
    Verify {
        /// The head that an earlier verify printed, to show that nothing since was lost
        #[arg(long)]
        head: Option<String>,
    },
    /// Have the plan follow a document that was renamed or moved
    Rename {
        /// The path that the plan has, from the top of the workspace
        old: String,
        /// The path that the file has now
        new: String,
    },
    /// Write the plan to a new file
    Export {
        file: PathBuf,
        /// Write the plan as it was at this revision, and every change since [default: now]
        #[arg(long, value_name = "REVISION")]
        since: Option<i64>,
    },
    /// Make the workspace's plan from an export
    Import {
        file: PathBuf,
        /// The limits that the plan was made under, such as '{"maxChildren":12}'
        #[arg(long, value_name = "JSON")]
        config: Option<String>,
    },
}

pub(crate) fn run(Arguments { command, dir, format }: Arguments) -> Ending {
    if !dir.is_dir() {
        return Err(BadInput::at(&dir, "there is no such folder"));
    }
    let mut workspace = Workspace::new(&dir);
    let lattice = workspace.lattice();
    match command {
        Command::Status { node, max_nodes } => match lattice.outline(node.as_deref(), max_nodes) {
            Ok(outline) => show(format, tree::render(&outline, node.is_some()), &outline),
            Err(error) => explain(&error, &dir, &dir),
        },
        Command::Verify { head } => verify(lattice, head.as_deref(), &dir, format),
        Command::Rename { old, new } => rename(&dir, &old, &new, format),
        Command::Export { file, .. } | Command::Import { file, .. } if file == Path::new("-") => {
            Err(BadInput("name a file: an export is not written to a pipe or read from one".into()))
        }
        Command::Export { file, since } => match lattice.export_to(&file, since) {
            Ok(done) => show(format, moved("Exported", &done), &done),
            Err(error) => explain(&error, &dir, &file),
        },
        Command::Import { file, config } => {
            params::from_json(config.as_deref().unwrap_or("{}"))
                .and_then(|config| lattice.configure(config))
                .map_err(|error| BadInput(format!("--config: {error}")))?;
            match lattice.import_from(&file) {
                Ok(done) => show(format, moved("Imported", &done), &done),
                Err(error) => explain(&error, &dir, &file),
            }
        }
    }
}

fn show(format: Format, text: String, result: &impl Serialize) -> Ending {
    let mut result = json!(result);
    result["format"] = JSON_FORMAT.into();
    format.print(text, &result)?;
    Ok(Exit::Success)
}

fn verify(lattice: &mut Lattice, head: Option<&str>, dir: &Path, format: Format) -> Ending {
    let problem = match lattice.verify(head) {
        Ok(sound) => {
            let mut result = json!(sound);
            result["sound"] = true.into();
            let changes = counted(sound.entries, "change");
            let (revision, head) = (sound.revision, sound.head);
            let text = format!(
                "SOUND: revision {revision}, with {changes} in the ledger\nHead   {head}\n"
            );
            return show(format, text, &result);
        }
        Err(Error::Store(StoreError::Corrupt(problem))) => problem,
        Err(error) if head.is_some() && error.reason() == Some(Reason::NotOpen) => {
            "a head was given, and the workspace has no lattice at all".to_owned()
        }
        Err(error) => return explain(&error, dir, dir),
    };
    let result = json!({ "sound": false, "problem": problem });
    show(format, format!("DAMAGED: {}\n", printable(&problem)), &result)?;
    Ok(Exit::Failed)
}

/// Under the workspace's config, which may allow larger documents than the defaults.
fn rename(dir: &Path, old: &str, new: &str, format: Format) -> Ending {
    let mut host = Host::open(dir).map_err(|error| BadInput(error.to_string()))?;
    let [old, new] = [old, new].map(|path| path.trim_start_matches("./"));
    match host.workspace.lattice().rename_document(SESSION, old, new) {
        Ok(revision) => {
            let (old, new) = (printable(old), printable(new));
            let text = format!("Revision {revision}: the plan follows {new} in place of {old}\n");
            show(format, text, &json!({ "revision": revision }))
        }
        Err(error) => explain(&error, dir, Path::new(new)),
    }
}

fn moved(verb: &str, done: &Transfer) -> String {
    let nodes = counted(done.node_count, "node");
    let changes = counted(done.delta_count, "change");
    format!("{verb} revision {}: {nodes} and {changes}\n", done.revision)
}

/// A refusal's own message speaks to a model, and names its tools.
fn explain(error: &Error, dir: &Path, file: &Path) -> Ending {
    if let Error::Store(StoreError::Corrupt(_)) = error {
        notice(&error.to_string());
        return Ok(Exit::Failed);
    }
    Err(match error.reason() {
        Some(Reason::NotOpen) => {
            BadInput::at(dir, "it has no lattice; name a workspace with --dir")
        }
        Some(Reason::AlreadyOpen) => {
            BadInput::at(dir, "it has a lattice already; import into another folder with --dir")
        }
        Some(Reason::UnknownNode) => BadInput::at(dir, "it has no such node; ids are n1, n2, …"),
        Some(_) => BadInput::at(file, error),
        None => BadInput(error.to_string()),
    })
}
