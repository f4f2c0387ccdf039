//! Which DeepSeek Harness session logs can be read, whatever is then read from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::plain_name;

const NEWEST_FORMAT: u64 = 4;

/// Refuses the format that a session's header names, if it is newer than we know.
pub fn check_format(found: u64) -> Result<(), String> {
    if found > NEWEST_FORMAT {
        return Err(format!("it has format {found}, and this release reads up to {NEWEST_FORMAT}"));
    }
    Ok(())
}

/// An upgrade leaves `session.jsonl` beside `session.v4.jsonl`, and only the highest is current.
pub fn without_older_generations(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut highest = HashMap::new();
    for (folder, number) in files.iter().filter_map(|file| generation(file)) {
        highest.entry(folder).and_modify(|it| *it = number.max(*it)).or_insert(number);
    }
    files.retain(|file| generation(file).is_none_or(|(folder, it)| highest[&folder] == it));
    files
}

fn generation(file: &Path) -> Option<(PathBuf, u64)> {
    let number = match plain_name(file).to_str()?.strip_prefix("session.")? {
        "jsonl" => 0,
        rest => rest.strip_prefix('v')?.strip_suffix(".jsonl")?.parse().ok()?,
    };
    Some((file.parent()?.to_owned(), number))
}
