//! Whose prompt holds the session's last reading.
//!
//! A host tells an MCP server nothing of who calls, so all its conversations share one session. The
//! hook is told, and notes who last asked for a reading.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use proofrail_core::store::STATE_DIR;

/// The name holds the format's version.
const FILE: &str = "reader.v1";

pub(super) struct Note(PathBuf);

#[derive(PartialEq)]
pub(super) enum Reader {
    /// The hook has seen nobody ask for a reading since the last one was voided.
    Unknown,
    Caller,
    Other,
    /// The reading should have been voided, and the store could not be written.
    Nobody,
}

impl Note {
    pub(super) fn of(workspace: &Path) -> Self {
        Self(workspace.join(STATE_DIR).join(FILE))
    }

    pub(super) fn reader(&self, caller: &str) -> io::Result<Reader> {
        match fs::read(&self.0) {
            Ok(noted) if noted.is_empty() => Ok(Reader::Nobody),
            Ok(noted) if noted == caller.as_bytes() => Ok(Reader::Caller),
            Ok(_) => Ok(Reader::Other),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Reader::Unknown),
            Err(error) => Err(self.named(error)),
        }
    }

    pub(super) fn set(&self, conversation: &str) -> io::Result<()> {
        fs::create_dir_all(self.0.with_file_name(""))
            .and_then(|()| fs::write(&self.0, conversation))
            .map_err(|error| self.named(error))
    }

    /// An empty file can be made on a full disk too.
    pub(super) fn set_nobody(&self) -> io::Result<()> {
        fs::write(&self.0, "")
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(self.named(error)),
            _ => Ok(()),
        }
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::other(format!("{}: {error}", self.0.display()))
    }
}
