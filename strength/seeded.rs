//! A module for the copy of the core that holds the faults of `rust.txt`. It is in no build of ours.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{LazyLock, Mutex};

use rusqlite::{OptionalExtension, Transaction};

use crate::StoreError;
use crate::store::from_json;

/// Whether the port's argument is this fault's number.
pub(crate) fn is_on(number: usize) -> bool {
    static CHOSEN: LazyLock<Option<usize>> =
        LazyLock::new(|| std::env::args().nth(1)?.parse().ok());
    *CHOSEN == Some(number)
}

/// The first value that this process had for the key.
pub(crate) fn first_seen<T: Clone + Send + 'static>(key: impl Debug, value: T) -> T {
    static SEEN: Mutex<BTreeMap<String, Box<dyn Any + Send>>> = Mutex::new(BTreeMap::new());
    let mut seen = SEEN.lock().unwrap();
    let first = seen.entry(format!("{key:?}")).or_insert(Box::new(value));
    first.downcast_ref::<T>().unwrap().clone()
}

/// A run's record, which has been through `forget` if an earlier process wrote it.
pub(crate) fn with_inherited<
    T: serde::de::DeserializeOwned + Clone + PartialEq + Send + 'static,
>(
    store: &Transaction,
    id: &str,
    forget: impl FnMut(&mut T),
) -> Result<Option<T>, StoreError> {
    let query = "SELECT record FROM runs WHERE id = ?";
    let record: Option<String> = store.query_row(query, [id], |row| row.get(0)).optional()?;
    let mut run = record.as_ref().map(from_json).transpose()?;
    if run == first_seen((store.path(), id), run.clone()) {
        run.iter_mut().for_each(forget);
    }
    Ok(run)
}

/// Cuts a transaction in two, with room for a kill or a rival between the halves.
pub(crate) fn commit_halfway(store: &Transaction) -> rusqlite::Result<()> {
    store.execute_batch("COMMIT")?;
    std::thread::sleep(std::time::Duration::from_millis(2));
    store.execute_batch("BEGIN IMMEDIATE")
}

/// JSON text, parsed and written back.
pub(crate) fn rewritten(text: &str) -> String {
    serde_json::from_str::<serde_json::Value>(text).map_or(text.to_owned(), |it| it.to_string())
}
