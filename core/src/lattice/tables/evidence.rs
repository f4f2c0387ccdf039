//! Each node's evidence, numbered from 1 so that the last row also gives the count.

use rusqlite::{OptionalExtension, Transaction};

use super::{Result, from_json, to_json};
use crate::lattice::{Evidence, NodeId};
use crate::store::seals::{self, Key};

/// A row of `evidence`: the node, the ordinal and the JSON.
pub(in crate::lattice) type Row = (i64, i64, String);

/// All rows, in the order of their key.
pub(in crate::lattice) const ALL: &str =
    "SELECT node, ordinal, evidence FROM evidence ORDER BY node, ordinal";

/// How many entries the node has, and the last.
pub(in crate::lattice) fn latest(
    store: &Transaction,
    node: NodeId,
) -> Result<Option<(u64, Evidence)>> {
    let row: Option<(i64, String)> = store
        .prepare_cached(
            "SELECT ordinal, evidence FROM evidence WHERE node = ? ORDER BY ordinal DESC LIMIT 1",
        )?
        .query_row([node.0.cast_signed()], |row| row.try_into())
        .optional()?;
    let sealed = row.as_ref().map(|(ordinal, json)| sealed(*ordinal, json));
    seals::check(store, &latest_key(node.0.cast_signed()), sealed.as_deref())?;
    row.map(|(ordinal, json)| Ok((ordinal.unsigned_abs(), from_json(&json)?))).transpose()
}

pub(super) fn append(store: &Transaction, evidence: &Evidence) -> Result<()> {
    let count = latest(store, evidence.node)?.map_or(0, |(count, _)| count);
    insert(store, (evidence.node.0.cast_signed(), (count + 1).cast_signed(), to_json(evidence)))
}

/// Adds a node's next row.
pub(in crate::lattice) fn insert(store: &Transaction, row: Row) -> Result<()> {
    seal(store, &row)?;
    store.prepare_cached("INSERT INTO evidence VALUES (?, ?, ?)")?.execute(row)?;
    Ok(())
}

pub(super) fn seal_format_1(store: &Transaction) -> Result<()> {
    store.prepare(ALL)?.query_map([], |row| row.try_into())?.try_for_each(|row| seal(store, &row?))
}

/// Only a node's last row is served, and so sealed.
fn seal(store: &Transaction, (node, ordinal, json): &Row) -> Result<()> {
    seals::set(store, &latest_key(*node), &sealed(*ordinal, json))
}

fn latest_key(node: i64) -> Key {
    Key::of(b'e').number(node.cast_unsigned())
}

fn sealed(ordinal: i64, json: &str) -> Vec<u8> {
    [&ordinal.to_be_bytes(), json.as_bytes()].concat()
}
