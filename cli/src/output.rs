//! Writing to standard output and standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use proofrail_render::text::{inert_json, printable};
use serde::Serialize;

use crate::exit::BadInput;

/// Writes a result. A reader that has left, as `head` does, is no error.
pub(crate) fn print(result: impl Display) -> io::Result<()> {
    match write!(io::stdout().lock(), "{result}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Writes one line to standard error. If that fails there is nowhere left to say so.
pub(crate) fn notice(message: &str) {
    let _ = writeln!(io::stderr().lock(), "proofrail: {}", printable(message));
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    pub(crate) fn print(self, text: impl Display, json: &impl Serialize) -> Result<(), BadInput> {
        Ok(match self {
            Self::Text => print(text),
            Self::Json => print(inert_json(&serde_json::to_string_pretty(json)?) + "\n"),
        }?)
    }
}
