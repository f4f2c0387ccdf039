//! The one config file, which the server and the guard both read anew for each call.

use std::error::Error;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use proofrail_core::fold::MAX_NAME_BYTES;
use proofrail_core::{Workspace, lattice};
use serde::Deserialize;

/// Its name, at the top of the workspace.
pub const CONFIG_FILE: &str = "proofrail.toml";

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;
const SESSION: &str = "host";

/// Claude Code's. The contract's own defaults are DeepSeek Harness's.
const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];
/// What runs commands in either host, beside the contract's `bash`.
const SHELL_TOOLS: [&str; 4] = ["Bash", "PowerShell", "Monitor", "pwsh"];
/// Each call starts by reading the deltas since the last snapshot, so they are kept few.
const SNAPSHOT_EVERY: u64 = 16;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    cause: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    format: Option<u32>,
    session: Option<String>,
    context_session: Option<String>,
    #[serde(default)]
    lattice: lattice::Config,
}

/// A workspace under its config. No store is opened until a call needs it.
pub struct Host {
    pub workspace: Workspace,
    /// The lattice session.
    pub session: String,
    /// The fold session that the context tools read, if not the newest.
    pub context_session: Option<String>,
}

impl Host {
    pub fn open(dir: &Path) -> Result<Self, ConfigError> {
        // A misnamed folder has no config, and the defaults would let its guarded tools run.
        if let Err(error) = dir.join(".").metadata() {
            return Err(ConfigError { path: dir.to_owned(), cause: error.to_string() });
        }
        let path = dir.join(CONFIG_FILE);
        (read(&path).and_then(|text| Self::configured(dir, &text)))
            .map_err(|cause| ConfigError { path, cause: cause.to_string() })
    }

    fn configured(dir: &Path, text: &str) -> Result<Self, Box<dyn Error>> {
        let File { format, session, context_session, mut lattice } = parse(text)?;
        if let Some(format) = format.filter(|format| *format != FORMAT) {
            return Err(format!("it has format {format}, and this release reads {FORMAT}").into());
        }
        let session = session.unwrap_or(SESSION.to_owned());
        if !(1..=MAX_NAME_BYTES).contains(&session.len()) || session.contains(char::is_control) {
            return Err("session must be 1 to 128 bytes, with no control character".into());
        }

        let given: toml::Table = parse(text)?;
        let is_given = |key| given.get("lattice").and_then(|table| table.get(key)).is_some();
        if !is_given("guardedTools") {
            lattice.guarded_tools.extend(WRITING_TOOLS.map(String::from));
        }
        if !is_given("snapshotEvery") {
            lattice.snapshot_every = SNAPSHOT_EVERY;
        }
        if lattice.strict_bash {
            lattice.guarded_tools.extend(SHELL_TOOLS.map(String::from));
        }
        let mut workspace = Workspace::new(dir);
        workspace.lattice().keep_log();
        workspace.lattice().configure(lattice)?;
        Ok(Self { workspace, session, context_session })
    }
}

/// No file reads as an empty one, but a link to nothing does not.
fn read(path: &Path) -> Result<String, Box<dyn Error>> {
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(String::new());
    }
    // A pipe would hang the guard, and a host lets the call run when a hook times out.
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_BYTES {
        return Err("it must be a regular file of at most 1 MiB".into());
    }
    Ok(fs::read_to_string(path)?)
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("line {}: {}", before.filter(|byte| *byte == b'\n').count() + 1, error.message())
    })
}
