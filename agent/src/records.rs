//! Small sealed records in a store that is made only when the first is written.

use std::path::{Path, PathBuf};

use proofrail_core::StoreError;
use proofrail_core::store::seals::{self, Key};
use proofrail_core::store::{self, Schema, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// All its records are seals, so its schema needs no table.
pub(crate) struct Records {
    workspace: PathBuf,
    schema: &'static Schema,
    store: Option<Store>,
}

impl Records {
    pub(crate) fn new(workspace: &Path, schema: &'static Schema) -> Self {
        Self { workspace: workspace.to_owned(), schema, store: None }
    }

    pub(crate) fn get<T: DeserializeOwned>(&mut self, key: &Key) -> Result<Option<T>, StoreError> {
        let Some(store) = self.open(false)? else { return Ok(None) };
        store
            .read(|store| seals::get(store, key))?
            .map(|bytes| store::from_json(&bytes))
            .transpose()
    }

    /// `None` removes the record.
    pub(crate) fn set(
        &mut self,
        key: &Key,
        value: Option<impl Serialize>,
    ) -> Result<(), StoreError> {
        let Some(store) = self.open(value.is_some())? else { return Ok(()) };
        store.write(|store| match value {
            Some(value) => seals::put(store, key, store::to_json(&value).as_bytes()),
            None => seals::remove(store, key),
        })
    }

    pub(crate) fn remove_all(&mut self, prefix: &Key) -> Result<(), StoreError> {
        let Some(store) = self.open(false)? else { return Ok(()) };
        store.write(|store| seals::remove_all(store, prefix))
    }

    fn open(&mut self, creates: bool) -> Result<Option<&mut Store>, StoreError> {
        if self.store.is_none() && (creates || store::exists(&self.workspace, self.schema.file)) {
            self.store = Some(Store::open(&self.workspace, self.schema)?);
        }
        Ok(self.store.as_mut())
    }
}
