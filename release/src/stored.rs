//! The results of long jobs, each with the digests of the sources that it was measured on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proofrail_graders::Error;
use proofrail_graders::input::tree::{Links, digest_of_tree};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::checkout::Checkout;
use crate::claims::Claims;
use crate::files::read_versioned;

type Digests = BTreeMap<PathBuf, String>;

/// The stored evidence that some claims name, and their sources as they are now.
#[derive(Debug, Default)]
pub struct Stored {
    pub(crate) records: BTreeMap<PathBuf, Record>,
    /// Without those that are gone.
    pub(crate) sources: Digests,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub format: u32,
    pub command: String,
    /// The command's, unless it was 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    pub sources: Digests,
    pub result: Value,
}

impl Stored {
    /// A file that is not there is no evidence yet. One that is damaged is an error.
    pub fn read(claims: &Claims) -> Result<Self, Error> {
        let mut stored = Self::default();
        for file in claims.list.iter().flat_map(|claim| &claim.stored) {
            let path = claims.resolve(file);
            if path.exists() && !stored.records.contains_key(file) {
                stored.records.insert(file.clone(), read_versioned(&path)?);
            }
        }
        let sources = claims.list.iter().flat_map(|claim| &claim.sources);
        stored.sources = digests(claims, sources.filter(|path| claims.resolve(path).exists()))?;
        Ok(stored)
    }
}

pub(crate) fn digests<'a>(
    claims: &Claims,
    sources: impl Iterator<Item = &'a PathBuf>,
) -> Result<Digests, Error> {
    let mut digests = Digests::new();
    for source in sources {
        if !digests.contains_key(source) {
            let path = claims.resolve(source);
            let digest = digest_of_tree(&path, Links::Followed)
                .map_err(|error| Error::in_file(&path, error))?;
            digests.insert(source.clone(), digest);
        }
    }
    Ok(digests)
}
