//! Why logs could not be graded.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// Why logs could not be graded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, or holds something that is no run.
    #[error("{place}: {cause}")]
    Input {
        /// Where the fault is.
        place: Place,
        /// What is wrong, and where possible what to do about it.
        cause: String,
    },
    /// The question makes no sense, or none for these logs.
    #[error("{0}")]
    Question(String),
}

impl Error {
    #[doc(hidden)]
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        let place = Place { path: path.to_owned(), line: None };
        Self::Input { place, cause: cause.to_string() }
    }

    #[doc(hidden)]
    pub fn at_line(path: &Path, line: u64, cause: impl Display) -> Self {
        let place = Place { path: path.to_owned(), line: Some(line) };
        Self::Input { place, cause: cause.to_string() }
    }
}

/// A place in a user's files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file. A member of an archive follows the archive's path, as if that were a folder.
    pub path: PathBuf,
    /// The line, from 1, unless the whole file is at fault.
    pub line: Option<u64>,
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}, line {line}", self.path.display()),
            None => write!(out, "{}", self.path.display()),
        }
    }
}

/// Names in backticks for a message, cut short if there are many.
pub fn list(names: impl IntoIterator<Item = impl Display>) -> String {
    const MAX_SHOWN: usize = 30;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(MAX_SHOWN).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Someone's text in backticks for a message, cut short if it is long.
pub fn quoted(text: impl Display) -> String {
    const MAX_CHARS: usize = 100;
    let text = text.to_string();
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}
