//! The reasoning and signatures of each turn, on stable storage, until they go back to the provider.

use std::path::{Path, PathBuf};
use std::time::Duration;

use proofrail_core::StoreError;
use proofrail_core::store::seals::{self, Key};
use proofrail_core::store::{self, Schema, Store};
use proofrail_wires::Message;
use serde::{Deserialize, Serialize};

/// All its records are seals, so it has no table of its own.
const SCHEMA: Schema = Schema {
    file: "reasoning.sqlite",
    migrations: &[|_| Ok(())],
    witness_sync_interval: Duration::ZERO,
};

/// A turn's [remainder](crate::turn::Turn), and the provider that made it.
#[derive(Serialize, Deserialize)]
struct Record {
    origin: String,
    remainder: Message,
}

/// One run's records, by the position of their turn in the log. The first record makes the file.
pub(crate) struct ReasoningStore {
    workspace: PathBuf,
    run: Key,
    store: Option<Store>,
}

impl ReasoningStore {
    pub(crate) fn new(workspace: &Path, run: &str) -> Self {
        Self { workspace: workspace.to_owned(), run: Key::of(b't').text(run), store: None }
    }

    /// Call this before the turn is logged. It replaces what a process that died in between left.
    pub(crate) fn keep(
        &mut self,
        position: u64,
        origin: String,
        remainder: Option<Message>,
    ) -> Result<(), StoreError> {
        let key = self.run.clone().number(position);
        let Some(store) = self.open(remainder.is_some())? else { return Ok(()) };
        store.write(|store| match remainder {
            Some(remainder) => {
                seals::put(store, &key, store::to_json(&Record { origin, remainder }).as_bytes())
            }
            None => seals::remove(store, &key),
        })
    }

    /// What `origin` gave for the turn at `position`.
    pub(crate) fn get(
        &mut self,
        position: u64,
        origin: &str,
    ) -> Result<Option<Message>, StoreError> {
        let key = self.run.clone().number(position);
        let Some(store) = self.open(false)? else { return Ok(None) };
        let Some(bytes) = store.read(|store| seals::get(store, &key))? else { return Ok(None) };
        let record: Record = store::from_json(&bytes)?;
        Ok((record.origin == origin).then_some(record.remainder))
    }

    /// Drops the run's records, once the provider has refused them.
    pub(crate) fn clear(&mut self) -> Result<(), StoreError> {
        let run = self.run.clone();
        self.open(false)?
            .map_or(Ok(()), |store| store.write(|store| seals::remove_all(store, &run)))
    }

    fn open(&mut self, creates: bool) -> Result<Option<&mut Store>, StoreError> {
        if self.store.is_none() && (creates || store::exists(&self.workspace, SCHEMA.file)) {
            self.store = Some(Store::open(&self.workspace, &SCHEMA)?);
        }
        Ok(self.store.as_mut())
    }
}
