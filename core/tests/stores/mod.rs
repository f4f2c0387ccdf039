//! Whatever happens to a store's files, each call gives the answer of the sound store or a refusal.
//!
//! With `PROOFRAIL_FLIPS=all`, every byte that is in use is changed, and not a seeded sample.

mod calls;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proofrail_core::Workspace;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use self::calls::{Answer, STORES, Subject};

const PAGE: usize = 4096;
const LOG_HEADER: usize = 32;
const FRAME: usize = 24 + PAGE;
const FLIPS: usize = 250;

/// The files under `.proofrail/`, by name.
type Files = BTreeMap<String, Vec<u8>>;

struct Sample {
    subject: Subject,
    dir: tempfile::TempDir,
    /// As a kill leaves them, half way through the history and at its end.
    earlier: Files,
    killed: Files,
    closed: Files,
    expected: Vec<Answer>,
}

impl Sample {
    fn of(subject: Subject) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut workspace = Workspace::new(dir.path());
        (subject.begin)(&mut workspace);
        drop(workspace);
        let mut workspace = Workspace::new(dir.path());
        (subject.go_on)(&mut workspace, 0);
        let earlier = files(dir.path());
        (subject.go_on)(&mut workspace, 1);
        let killed = files(dir.path());
        drop(workspace);
        let closed = files(dir.path());
        let mut sample = Self { subject, dir, earlier, killed, closed, expected: Vec::new() };
        sample.expected = sample.answers(&sample.closed);
        assert!(sample.expected.iter().all(|answer| matches!(answer, Answer::Given(_))));
        sample
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.subject.file)
    }

    fn answers(&self, files: &Files) -> Vec<Answer> {
        let state_dir = self.dir.path().join(".proofrail");
        fs::remove_dir_all(&state_dir).unwrap();
        fs::create_dir(&state_dir).unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(state_dir.join(name), bytes).unwrap());
        (self.subject.ask)(&mut Workspace::new(self.dir.path()))
    }

    /// Whether the damage was noticed. No answer may change.
    #[track_caller]
    fn is_noticed(&self, files: &Files, may_fail: bool, damage: &str) -> bool {
        let answers = self.answers(files);
        for (answer, expected) in answers.iter().zip(&self.expected) {
            let is_refusal =
                *answer == Answer::Corrupt || (may_fail && matches!(answer, Answer::Failed(_)));
            let file = self.subject.file;
            assert!(is_refusal || answer == expected, "{file}, {damage}: {answer:?}");
        }
        answers != self.expected
    }

    #[track_caller]
    fn assert_refused(&self, files: &Files, damage: &str) {
        let answers = self.answers(files);
        let is_refused = answers.iter().all(|answer| *answer == Answer::Corrupt);
        assert!(is_refused, "{}, {damage}: {answers:?}", self.subject.file);
    }
}

fn files(dir: &Path) -> Files {
    let entries = dir.join(".proofrail").read_dir().unwrap().map(Result::unwrap);
    entries
        .map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()))
        .collect()
}

fn with(files: &Files, name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Files {
    let mut files = files.clone();
    change(files.entry(name.to_owned()).or_default());
    files
}

fn without(files: &Files, names: &[String]) -> Files {
    files.clone().into_iter().filter(|(name, _)| !names.contains(name)).collect()
}

#[test]
fn a_changed_byte_changes_no_answer() {
    for sample in STORES.map(Sample::of) {
        let name = sample.name("");
        let bytes = &sample.closed[&name];
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        let mut below = |limit: usize| rng.next_u32() as usize % limit;
        // A page's header and first pointers are few bytes, and the ones that can hide a row.
        let in_use = |at: &usize| bytes[*at] != 0 || at % PAGE < 12;
        let used: Vec<_> = (0..bytes.len()).filter(in_use).collect();
        let heads: Vec<_> = used.iter().copied().filter(|at| at % PAGE < 24).collect();
        let places = match std::env::var("PROOFRAIL_FLIPS").as_deref() {
            Ok("all") => used,
            _ => (0..FLIPS).map(|n| [&used, &heads][n % 2]).map(|it| it[below(it.len())]).collect(),
        };
        let mut noticed = 0;
        for at in &places {
            let bit = 1 << below(8);
            let files = with(&sample.closed, &name, |bytes| bytes[*at] ^= bit);
            // The file's header can come to say that it is newer, or read-only.
            noticed += usize::from(sample.is_noticed(&files, *at < 100, &format!("{at} ^ {bit}")));
        }
        println!("{name}: {noticed} of {} changes were noticed", places.len());
        assert!(noticed > places.len() / 5, "{name}: {noticed}");
    }
}

#[test]
fn a_lost_cut_or_damaged_log_is_refused() {
    for sample in STORES.map(Sample::of) {
        let (log, killed) = (sample.name("-wal"), &sample.killed);
        let frames = (killed[&log].len() - LOG_HEADER) / FRAME;
        for lost in [&["-wal"][..], &["-wal", "-shm"], &["-wal", "-shm", "-commits"], &[""]] {
            let names: Vec<_> = lost.iter().map(|suffix| sample.name(suffix)).collect();
            sample.assert_refused(&without(killed, &names), &format!("without {names:?}"));
        }
        for frame in (0..frames).step_by(frames.div_ceil(12)).chain([frames - 1]) {
            let at = LOG_HEADER + frame * FRAME + frame * 331 % FRAME;
            sample
                .assert_refused(&with(killed, &log, |it| it.truncate(at)), &format!("cut at {at}"));
            sample
                .assert_refused(&with(killed, &log, |it| it[at] ^= 1), &format!("changed at {at}"));
        }
        sample.assert_refused(&with(killed, &log, |it| it[20] ^= 1), "a changed header");
    }
}

#[test]
fn an_older_log_or_file_is_refused_and_the_store_is_left_as_it_is() {
    for sample in STORES.map(Sample::of) {
        let (file, log) = (sample.name(""), sample.name("-wal"));
        let older =
            |name: &str| with(&sample.closed, name, |it| it.clone_from(&sample.earlier[name]));
        sample.assert_refused(&older(&file), "an older file");
        sample.assert_refused(&with(&sample.closed, &file, Vec::clear), "an emptied file");
        sample.assert_refused(&older(&log), "an older log");
        let left = without(&files(sample.dir.path()), &[log]);
        assert_eq!(sample.answers(&left), sample.expected);
    }
}

#[test]
fn a_crash_is_never_taken_for_damage() {
    for sample in STORES.map(Sample::of) {
        let (witness, log) = (sample.name("-commits"), sample.name("-wal"));
        assert_eq!(sample.answers(&sample.killed), sample.expected);
        // The witness is raised after a commit, so a crash can leave it behind.
        for length in [1, sample.killed[&witness].len() - 1] {
            let files = with(&sample.killed, &witness, |it| it.truncate(length));
            assert_eq!(sample.answers(&files), sample.expected);
        }
        // A commit that was never acknowledged may be torn anywhere.
        let expected = sample.answers(&sample.earlier);
        assert!(expected.iter().all(|answer| matches!(answer, Answer::Given(_))));
        for more in [1, FRAME, FRAME + 100] {
            let torn = &sample.killed[&log][..sample.earlier[&log].len() + more];
            assert_eq!(
                sample.answers(&with(&sample.earlier, &log, |it| *it = torn.into())),
                expected
            );
        }
    }
}

#[test]
fn a_store_without_its_witness_serves_once_a_new_one_is_made() {
    for sample in STORES.map(Sample::of) {
        let witness = sample.name("-commits");
        sample.assert_refused(&with(&sample.closed, &witness, Vec::clear), "an emptied witness");
        let accepted = with(&sample.closed, &witness, |it| *it = b"\n".into());
        assert_eq!(sample.answers(&accepted), sample.expected);
    }
}

#[test]
fn other_arguments_than_were_approved_never_begin() {
    let sample = Sample::of(STORES[0]);
    let (old, new) = (br#"eur\":100"#, br#"eur\":900"#);
    let files = with(&sample.closed, &sample.name(""), |bytes| {
        let places: Vec<_> = memchr::memmem::find_iter(bytes, old).collect();
        places.into_iter().for_each(|at| bytes[at..at + new.len()].copy_from_slice(new));
    });
    assert!(sample.is_noticed(&files, false, "100 as 900"));
    assert_eq!(sample.answers(&files)[0], Answer::Corrupt);
}

#[test]
fn a_word_that_is_changed_in_the_search_index_is_noticed() {
    let sample = Sample::of(STORES[2]);
    let files = with(&sample.closed, &sample.name(""), |bytes| {
        let places: Vec<_> = memchr::memmem::find_iter(bytes, b"ebra").collect();
        places.into_iter().for_each(|at| bytes[at + 3] = b'b');
    });
    assert_eq!(sample.answers(&files)[0], Answer::Corrupt);
}
