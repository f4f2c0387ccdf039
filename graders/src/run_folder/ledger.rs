//! The list of a folder's finished runs, which shows a record that was later deleted or changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use proofrail_core::digest;
use serde_json::json;

use super::record::{Record, RunId};
use crate::runs::audit::Cause;

pub(super) const LEDGER: &str = "finished.txt";
const DIGEST_BYTES: usize = 64;

/// The digest of each finished run's result, by the run's id.
#[derive(Debug, Clone, Default)]
pub struct Ledger(BTreeMap<String, BTreeSet<String>>);

impl Ledger {
    /// `None` if the folder has none. A line that a crash or a full disk cut short lists nothing.
    pub(super) fn read(folder: &Path) -> io::Result<Option<Self>> {
        let text = match fs::read(folder.join(LEDGER)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let mut ledger = Self::default();
        for line in String::from_utf8_lossy(&text).lines() {
            let entry = line.trim_end().split_once(' ');
            if let Some((id, digest)) = entry.filter(|(_, digest)| digest.len() == DIGEST_BYTES) {
                ledger.0.entry(id.to_owned()).or_default().insert(digest.to_owned());
            }
        }
        Ok(Some(ledger))
    }

    /// Adds the records, and makes the file if need be. A run that was lost to the provider may
    /// be made again, so it is left out.
    pub(super) fn append<'a>(
        folder: &Path,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> io::Result<()> {
        let finished = records.into_iter().filter(|run| run.cause() != Some(Cause::Provider));
        let lines: String =
            finished.map(|run| format!("{} {}\n", run.id, result_of(run))).collect();
        let path = folder.join(LEDGER);
        let mut file = File::options().create(true).read(true).append(true).open(path)?;
        // Appends from several machines to one network volume are not atomic.
        file.lock()?;
        if !ends_with_whole_line(&file)? {
            file.write_all(b"\n")?;
        }
        file.write_all(lines.as_bytes())?;
        file.unlock()?;
        file.sync_data()
    }

    /// Takes in the ledger of another shard.
    pub(crate) fn merge(&mut self, other: Self) {
        for (id, digests) in other.0 {
            self.0.entry(id).or_default().extend(digests);
        }
    }

    /// Whether the run has finished before.
    pub fn lists(&self, id: &RunId) -> bool {
        self.0.contains_key(&id.to_string())
    }

    /// The ids of the finished runs whose record is gone, or is not the one that they ended with.
    pub fn altered<'a>(&self, records: impl IntoIterator<Item = &'a Record>) -> Vec<String> {
        let now: HashMap<String, &Record> =
            records.into_iter().map(|record| (record.id.to_string(), record)).collect();
        let is_altered = |(id, digests): &(&String, &BTreeSet<String>)| {
            now.get(*id).is_none_or(|now| digests.len() > 1 || !digests.contains(&result_of(now)))
        };
        self.0.iter().filter(is_altered).map(|(id, _)| id.clone()).collect()
    }
}

fn ends_with_whole_line(file: &File) -> io::Result<bool> {
    let Some(end) = file.metadata()?.len().checked_sub(1) else { return Ok(true) };
    let mut last = [0];
    std::os::unix::fs::FileExt::read_exact_at(file, &mut last, end)?;
    Ok(last == *b"\n")
}

/// Of all that a verdict rests on. It names the members, so that a release may add others.
fn result_of(record: &Record) -> String {
    let Record { score, treated, cost, seen, .. } = record;
    let tokens = json!([seen.tokens.input, seen.tokens.cached, seen.tokens.output, seen.unmetered]);
    digest::of_json(&json!([score, record.cause(), treated, cost, tokens]))
}
