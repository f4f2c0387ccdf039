//! The commit that a report was made at.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

/// The state of the git repository around the current folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub(crate) commit: String,
    /// Some file is changed, staged or untracked.
    pub(crate) dirty: bool,
}

impl Checkout {
    /// `None` where git cannot tell. The files at `own`, which Proofrail writes, do not count.
    pub fn here(own: &[impl AsRef<Path>]) -> Option<Self> {
        let commit = git(["rev-parse", "--verify", "HEAD"].map(OsString::from))?;
        let top = git(["rev-parse", "--show-toplevel"].map(OsString::from))?;
        let inside = own.iter().filter_map(|path| {
            let mut pattern = OsString::from(":(top,literal,exclude)");
            pattern.push(path.as_ref().canonicalize().ok()?.strip_prefix(&top).ok()?);
            Some(pattern)
        });
        let status = ["status", "--porcelain", "--untracked-files=all", "--", ":/"];
        let changes = git(status.map(OsString::from).into_iter().chain(inside))?;
        Some(Self { commit, dirty: !changes.is_empty() })
    }
}

fn git(arguments: impl IntoIterator<Item = OsString>) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
