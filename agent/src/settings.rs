//! What is fixed when a run starts, on stable storage.

use std::collections::BTreeMap;
use std::path::Path;

use proofrail_core::approval::Policy;
use proofrail_core::store::{Json, Schema, Store};
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::error::AgentError;

const SCHEMA: Schema = Schema {
    file: "agent.sqlite",
    migrations: &["CREATE TABLE runs (id TEXT PRIMARY KEY, settings TEXT NOT NULL) STRICT;"],
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunSettings {
    pub marker: String,
    /// Policies by tool name, over the tools' own.
    pub policy: BTreeMap<String, Policy>,
}

impl RunSettings {
    pub(crate) fn new(policy: BTreeMap<String, Policy>) -> Result<Self, AgentError> {
        let mut marker = [0; 16];
        getrandom::fill(&mut marker).map_err(std::io::Error::other)?;
        Ok(Self { marker: hex::encode(marker), policy })
    }

    /// Models repeat their ids, so the contract gets one that is unique across runs.
    pub(crate) fn call_id(&self, turn_position: u64, index: usize) -> String {
        format!("{:.8}-{turn_position}-{index}", self.marker)
    }

    /// The run's stored settings. A run that has none is given `if_new`.
    pub(crate) fn of(
        workspace: &Path,
        run: &str,
        if_new: Option<Self>,
    ) -> Result<Self, AgentError> {
        Store::open(workspace, &SCHEMA)?.write(|store| {
            if let Some(settings) = if_new {
                store.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (run, Json(settings)))?;
            }
            let select = "SELECT settings FROM runs WHERE id = ?";
            let found = store.query_one(select, [run], |row| row.get(0)).optional()?;
            found.map(|Json(settings)| settings).ok_or(AgentError::UnknownRun(run.to_owned()))
        })
    }
}
