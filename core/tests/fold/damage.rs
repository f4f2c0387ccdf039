//! FOLD-31, on a store that is damaged in chosen places.

use proofrail_core::fold::{Cursor, Error, Event, Fact, FactKind, FoldKind, Folds, Reason};
use proofrail_core::{StoreError, Workspace};
use rusqlite::Connection;
use tempfile::TempDir;

const LOSE_ENTRIES: &str = "DELETE FROM seals WHERE instr(value, CAST('kept' AS BLOB))";

/// Session `s` has three bundles of two events and one unfolded event. `t` has the fourth bundle.
struct Archive {
    workspace: Workspace,
    store: Connection,
    _dir: TempDir,
}

impl Archive {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut workspace = Workspace::new(dir.path());
        let folds = workspace.folds();
        for (session, revision) in [("s", 0), ("s", 1), ("s", 2), ("t", 0)] {
            let first = Event::user(format!("needle only{revision} {}", "filler ".repeat(40)));
            let second = Event::user("second").with_fact(Fact::set(FactKind::Value, "k", "kept"));
            let span = folds.append(session, &[first, second], None).unwrap();
            folds.commit(session, revision, FoldKind::Leaf, span.end, None).unwrap();
        }
        folds.append("s", &[Event::user("unfolded ".repeat(40))], None).unwrap();
        let store = Connection::open(dir.path().join(".proofrail/fold.sqlite")).unwrap();
        Self { workspace, store, _dir: dir }
    }

    fn after(sql: &str) -> Self {
        let archive = Self::new();
        assert!(archive.store.execute(sql, []).unwrap() > 0);
        archive
    }

    /// Changes the second bundle's text and leaves it a well-formed zstd frame.
    fn with_edited_bundle(old: &str, new: &str) -> Self {
        let archive = Self::new();
        let query = "SELECT zstd FROM bundles WHERE id = 2";
        let packed: Vec<u8> = archive.store.query_row(query, [], |row| row.get(0)).unwrap();
        let text = String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap();
        assert!(text.contains(old) && packed.len() < text.len());
        let edited = zstd::encode_all(text.replace(old, new).as_bytes(), 0).unwrap();
        archive.store.execute("UPDATE bundles SET zstd = ? WHERE id = 2", [edited]).unwrap();
        archive
    }

    fn with_edited_record(table: &str, old: &str, new: &str) -> Self {
        Self::after(&format!(
            "UPDATE {table} SET record = CAST(replace(record, '{old}', '{new}') AS BLOB)
             WHERE instr(record, CAST('{old}' AS BLOB))"
        ))
    }

    fn folds(&mut self) -> &mut Folds {
        self.workspace.folds()
    }

    fn assert_second_bundle_is_not_served(&mut self) {
        let folds = self.folds();
        for position in 0..6 {
            let refusal = folds.recall("s", Cursor::at(position), None).err();
            let expected = (2..4).contains(&position).then_some(Some(Reason::Unavailable));
            assert_eq!(refusal.map(|error| error.reason()), expected, "at {position}");
        }
        assert_eq!(folds.events("s", 0..7).unwrap_err().reason(), Some(Reason::Unavailable));

        let verification = folds.verify("s").unwrap();
        assert!(!verification.ok);
        let listed = verification.bundles.iter().map(|bundle| {
            (bundle.revision, bundle.ok, bundle.digest.is_some(), bundle.text.is_some())
        });
        let expected = [(1, true, true, true), (2, false, false, false), (3, true, true, true)];
        assert_eq!(listed.collect::<Vec<_>>(), expected);
        assert!(folds.verify("t").unwrap().ok);
    }

    fn assert_second_bundle_is_reported(&mut self) {
        self.assert_second_bundle_is_not_served();
        // One letter is too short for the index, so both ways of finding bundles are taken.
        for query in ["needle", "f"] {
            let found = self.folds().search("s", query, None, None).unwrap();
            let positions: Vec<_> = found.hits.iter().map(|hit| hit.position).collect();
            assert_eq!((positions, found.damaged), (vec![4, 0], 1));
        }
        let found = self.folds().search("s", "only1", None, None).unwrap();
        assert_eq!((found.hits.len(), found.damaged), (0, 1));
    }
}

#[track_caller]
fn assert_corrupt<T: std::fmt::Debug>(outcome: Result<T, Error>) {
    assert!(matches!(outcome, Err(Error::Store(StoreError::Corrupt(_)))), "{outcome:?}");
}

#[test]
fn a_change_anywhere_in_a_bundle_withholds_all_of_it() {
    let edits = [
        ("second", "Second"),
        ("State (replaces", "State (Replaces"),
        (r#""kind":"leaf""#, r#""kind":"root""#),
        (r#""session":"s""#, r#""session":"t""#),
        (r#""previous""#, r#""previouS""#),
        ("filler", "a much longer filler"),
    ];
    for (old, new) in edits {
        Archive::with_edited_bundle(old, new).assert_second_bundle_is_reported();
    }
}

#[test]
fn a_missing_cut_or_misplaced_bundle_is_reported() {
    for sql in [
        "DELETE FROM bundles WHERE id = 2",
        "UPDATE bundles SET zstd = x'' WHERE id = 2",
        "UPDATE bundles SET zstd = substr(zstd, 1, 60) WHERE id = 2",
        "UPDATE bundles SET zstd = (SELECT zstd FROM bundles WHERE id = 1) WHERE id = 2",
        "UPDATE labels SET record = substr(record, 2) WHERE id = 2",
        "DELETE FROM labels WHERE id = 2",
    ] {
        Archive::after(sql).assert_second_bundle_is_reported();
    }
}

#[test]
fn another_sessions_sound_bundle_is_not_served() {
    let mut archive = Archive::after(
        "UPDATE bundles SET zstd = (SELECT zstd FROM bundles WHERE id = 4) WHERE id = 2",
    );
    let label = "UPDATE labels SET record = (SELECT record FROM labels WHERE id = 4) WHERE id = 2";
    archive.store.execute(label, []).unwrap();
    archive.assert_second_bundle_is_reported();
}

#[test]
fn a_search_that_the_index_would_cut_short_is_refused() {
    for table in ["grams", "twin"] {
        let mut archive =
            Archive::after(&format!("INSERT INTO {table} ({table}) VALUES ('delete-all')"));
        assert_corrupt(archive.folds().search("s", "only1", None, None));
    }
}

#[test]
fn a_search_reads_only_bundles_that_may_hold_its_terms() {
    let mut archive = Archive::after("DELETE FROM bundles WHERE id = 2");
    let found = archive.folds().search("s", "only2", None, None).unwrap();
    assert_eq!((found.hits.len(), found.damaged), (1, 0));
}

#[test]
fn a_session_goes_on_after_damage_and_keeps_the_chain() {
    let mut sound = Archive::new();
    let mut damaged = Archive::after("DELETE FROM bundles WHERE id = 3");
    let expected = sound.folds().commit("s", 3, FoldKind::Root, 7, None).unwrap();
    assert_eq!(damaged.folds().commit("s", 3, FoldKind::Root, 7, None).unwrap(), expected);
}

#[test]
fn a_damaged_event_is_neither_shown_nor_archived() {
    for mut archive in [
        Archive::with_edited_record("events", "unfolded", "Unfolded"),
        Archive::after("DELETE FROM events"),
    ] {
        assert_corrupt(archive.folds().surface("s"));
        assert_corrupt(archive.folds().commit("s", 3, FoldKind::Leaf, 7, None));
        assert_eq!(archive.folds().status("s").unwrap().revision, 3);
    }
}

#[test]
fn damaged_checkpoints_entries_and_totals_are_not_shown() {
    assert_corrupt(Archive::with_edited_record("checkpoints", "kept", "lost").folds().surface("s"));
    assert_corrupt(
        Archive::after("DELETE FROM checkpoints WHERE revision = 2").folds().surface("s"),
    );
    let edit = "UPDATE seals SET value = CAST(replace(value, 'kept', 'lost') AS BLOB) WHERE instr(value, CAST('kept' AS BLOB))";
    assert_corrupt(Archive::after(edit).folds().state("s"));
    assert_corrupt(Archive::after(LOSE_ENTRIES).folds().state("s"));
    let mut archive = Archive::with_edited_record("sessions", r#"folds":3"#, r#"folds":2"#);
    assert_corrupt(archive.folds().verify("s"));
}

#[test]
fn a_lost_entry_is_never_dropped_from_a_checkpoint_in_silence() {
    assert_corrupt(Archive::after(LOSE_ENTRIES).folds().commit("s", 3, FoldKind::Leaf, 7, None));
}

#[test]
fn no_checkpoint_is_written_without_a_lost_constraint() {
    let mut archive = Archive::new();
    let rule = Event::user("").with_fact(Fact::set(FactKind::Constraint, "prod", "no edits"));
    archive.folds().append("s", &[rule], None).unwrap();
    archive
        .store
        .execute("DELETE FROM seals WHERE instr(value, CAST('prod' AS BLOB))", [])
        .unwrap();
    assert_corrupt(archive.folds().commit("s", 3, FoldKind::Leaf, 8, None));
}
