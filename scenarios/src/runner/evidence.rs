//! What is kept of a failed case: its whole exchange and its workspace.

use std::path::Path;
use std::{fs, io};

use proofrail_stage::process::copy_tree;

const EXCHANGE_FILE: &str = "exchange.txt";

/// Removes what an earlier run kept in a case's folder, which would now mislead.
pub(crate) fn discard(folder: &Path) -> io::Result<()> {
    if folder.join(EXCHANGE_FILE).is_file() { fs::remove_dir_all(folder) } else { Ok(()) }
}

pub(crate) fn keep(folder: &Path, scratch: &Path, exchange: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(EXCHANGE_FILE), exchange)?;
    copy_tree(scratch, folder)
}
