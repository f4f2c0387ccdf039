//! The store's own count of its commits, under a checksum that also covers its schema.

use rusqlite::{Connection, OptionalExtension};

use super::seals::{Checksum, checksum};
use crate::StoreError;

/// Whether the store counts its commits. One that is new, or of format 1, does not yet.
pub(super) fn are_counted(store: &Connection) -> Result<bool, StoreError> {
    Ok(store.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'commits'")?.exists([])?)
}

pub(super) fn create(store: &Connection) -> Result<(), StoreError> {
    Ok(store.execute_batch(
        "CREATE TABLE commits (count INTEGER NOT NULL, checksum BLOB NOT NULL) STRICT;
         INSERT INTO commits VALUES (0, x'')",
    )?)
}

/// The checksum of the format version and of every table's and index's definition.
pub(super) fn layout(store: &Connection) -> Result<Checksum, StoreError> {
    let version: i64 = store.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let definitions = store
        .prepare("SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*' ORDER BY name")?
        .query_map([], |row| row.get(0))?
        .collect::<rusqlite::Result<Vec<String>>>()?;
    Ok(checksum(&[&version.to_be_bytes(), definitions.join(";").as_bytes()]))
}

pub(super) fn count(store: &Connection, layout: &Checksum) -> Result<u64, StoreError> {
    let row: Option<(u64, Checksum)> = store
        .prepare_cached("SELECT count, checksum FROM commits")?
        .query_row([], |row| row.try_into())
        .optional()?;
    match row {
        Some((count, stored)) if stored == checksum_of(count, layout) => Ok(count),
        _ => Err(StoreError::Corrupt("its schema or its count of commits has changed".into())),
    }
}

pub(super) fn save(store: &Connection, layout: &Checksum, count: u64) -> Result<(), StoreError> {
    store
        .prepare_cached("UPDATE commits SET count = ?, checksum = ?")?
        .execute((count, checksum_of(count, layout)))?;
    Ok(())
}

fn checksum_of(count: u64, layout: &Checksum) -> Checksum {
    checksum(&[&count.to_be_bytes(), layout])
}
