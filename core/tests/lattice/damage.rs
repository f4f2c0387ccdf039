//! `verify` reports an edit to any table, which SQLite's own checks would pass.

use proofrail_core::StoreError;
use proofrail_core::lattice::{Error, Lattice};
use rusqlite::Connection;
use serde_json::json;

use crate::histories::{Host, intake, workspace_in};

fn with_a_row_of_every_kind() -> (Host, Connection) {
    let mut host = Host::opened();
    let work = json!({ "title": "Task", "acceptance": "It works" });
    host.change(Lattice::add, work.clone());
    host.change(Lattice::split, json!({ "node": "n1", "children": [work, work] }));
    host.change(Lattice::checkout, json!({ "node": "n2" }));
    host.change(Lattice::checkpoint, json!({ "summary": "Did it", "refs": [], "complete": false }));
    host.lattice().authorize("s1", "c1", "write").unwrap();
    host.lattice().intake("s1", &intake()).unwrap();
    host.lattice().verify(None).unwrap();
    let store = Connection::open(host.dir.path().join(".proofrail/lattice.sqlite")).unwrap();
    (host, store)
}

fn is_corrupt<T>(outcome: Result<T, Error>) -> bool {
    matches!(outcome, Err(Error::Store(StoreError::Corrupt(_))))
}

#[test]
fn any_edit_to_what_is_served_fails_verify() {
    for edit in [
        "UPDATE nodes SET node = replace(node, 'Task', 'Tusk') WHERE id = 3",
        "UPDATE nodes SET unfinished_children = 1 WHERE id = 1",
        "UPDATE nodes SET queue = NULL WHERE id = 3",
        "UPDATE nodes SET live_under = 0 WHERE id = 3",
        "UPDATE nodes SET epoch = 0 WHERE id = 3",
        "DELETE FROM nodes WHERE id = 3",
        "INSERT INTO nodes SELECT 4, 1, queue, epoch, 0, 0, node, checksum FROM nodes WHERE id = 3",
        "UPDATE evidence SET evidence = replace(evidence, '[]', '[\"proof\"]')",
        "DELETE FROM evidence",
        "UPDATE records SET record = replace(record, 'running', 'ok')",
        "UPDATE records SET record = replace(record, 'SPEC.md', 'OTHER.md')",
        "DELETE FROM records WHERE id = 1",
        "UPDATE seals SET value = CAST(replace(value, 'Some', 'None') AS BLOB)",
        "DELETE FROM seals WHERE substr(key, 1, 1) = CAST('s' AS BLOB)",
        "DELETE FROM seals WHERE substr(key, 1, 1) = CAST('q' AS BLOB)",
        "UPDATE ledger SET lines = replace(lines, 'Hello', 'Jello')",
        "DELETE FROM ledger WHERE position = 3",
        "DELETE FROM ledger WHERE position = 6",
        "ALTER TABLE nodes RENAME queue TO line",
    ] {
        let (mut host, store) = with_a_row_of_every_kind();
        store.execute_batch(edit).unwrap();
        assert!(is_corrupt(host.lattice().verify(None)), "{edit}");
    }
}

#[test]
fn an_edited_recent_delta_stops_the_next_start_and_is_never_exported() {
    let (mut host, store) = with_a_row_of_every_kind();
    store.execute_batch("UPDATE ledger SET lines = replace(lines, 'Did it', 'Did not')").unwrap();
    assert!(is_corrupt(workspace_in(host.dir.path()).lattice().refresh("s1")));
    assert!(is_corrupt(host.lattice().export("out", None)));
    assert!(!host.dir.path().join("out").exists());
}

#[test]
fn a_store_of_a_newer_format_is_refused() {
    let (host, store) = with_a_row_of_every_kind();
    store.pragma_update(None, "user_version", 99).unwrap();
    let error = workspace_in(host.dir.path()).lattice().refresh("s1").unwrap_err();
    assert!(error.to_string().contains("it has format 99"), "{error}");
}
