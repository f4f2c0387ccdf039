//! What no vector shows of the approval contract: random histories, any line, and a bad store.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod stores;

use std::collections::BTreeSet;
use std::fs;

use proofrail_core::approval::{Call, Decision, Outcome, Policy, Role, Unit};
use proofrail_core::port::Server;
use proofrail_core::{Error, StoreError, Workspace};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

const RUN: &str = "r";
const STORE: &str = ".proofrail/approval.sqlite";

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(8785);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn started() -> (tempfile::TempDir, Workspace) {
    let dir = tempfile::tempdir().unwrap();
    let mut workspace = Workspace::new(dir.path());
    workspace.approvals().start(RUN, Unit::ModelRequests, Role::Main, &"0".repeat(32)).unwrap();
    (dir, workspace)
}

#[derive(Debug, Clone)]
enum Step {
    Request(Policy),
    Decide(Decision),
    Begin,
    Finish,
    Confirm,
    Save,
    RestoreSaved,
    Restart,
}

/// Steps on few ids and two forms of arguments, so that they often meet.
fn history() -> impl Strategy<Value = Vec<(Step, Call)>> {
    let step = prop_oneof![
        3 => select(&[Policy::Ask, Policy::Ask, Policy::Allow, Policy::Refuse]).prop_map(Step::Request),
        3 => select(&[Decision::Approved, Decision::Approved, Decision::Refused]).prop_map(Step::Decide),
        4 => Just(Step::Begin),
        5 => select(&[Step::Finish, Step::Confirm, Step::Save, Step::RestoreSaved, Step::Restart]),
    ];
    let call = (select(&["a", "b"]), select(&["{}", "{}", "{}", "{ }"])).prop_map(|(id, text)| {
        Call { call_id: id.into(), name: "pay".into(), source: "s".into(), arguments: text.into() }
    });
    prop::collection::vec((step, call), 20..60)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_call_begins_at_most_once_and_only_as_it_was_permitted(history in history()) {
        let (dir, mut workspace) = started();
        let (mut permitted, mut begun) = (Vec::new(), BTreeSet::new());
        let mut saved = workspace.approvals().checkpoint(RUN).unwrap();
        for (step, call) in history {
            let approvals = workspace.approvals();
            let before = approvals.checkpoint(RUN).unwrap();
            let outcome = match step {
                Step::Request(policy) => approvals.request(RUN, &call, policy),
                Step::Decide(decision) => approvals.decide(RUN, &call, decision, None),
                Step::Begin => approvals.begin(RUN, &call),
                Step::Finish => approvals.finish(RUN, &call.call_id, Outcome::Ok, None),
                Step::Confirm => approvals.confirm(RUN, &call.call_id),
                Step::RestoreSaved => approvals.restore(&saved),
                Step::Save => {
                    saved = before;
                    continue;
                }
                Step::Restart => {
                    workspace = Workspace::new(dir.path());
                    prop_assert_eq!(workspace.approvals().checkpoint(RUN).unwrap(), before);
                    continue;
                }
            };
            match (step, outcome) {
                (Step::Request(Policy::Allow) | Step::Decide(Decision::Approved), Ok(_)) => {
                    permitted.push(call);
                }
                (Step::Begin, Ok(_)) => {
                    prop_assert!(permitted.contains(&call) && begun.insert(call.call_id));
                }
                (Step::Request(Policy::Refuse), outcome) => prop_assert!(outcome.is_err()),
                (_, Err(_)) => prop_assert_eq!(approvals.checkpoint(RUN).unwrap(), before),
                (_, Ok(_)) => {}
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_request_damaged_anywhere_gets_one_well_formed_line(
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let request = r#"{"jsonrpc":"2.0","id":-12,"method":"digest.json","params":{"text":"[1e9,{\"é\":\"\\ud83d\\ude02\"}]"}}"#;
        let mut line = request.as_bytes().to_vec();
        for (place, byte) in edits {
            *place.get_mut(&mut line) = byte;
        }
        let reply = Server::default().reply(&line);
        let members: Value = serde_json::from_str(&reply).unwrap();
        prop_assert!(!reply.contains('\n'));
        prop_assert!(members["result"].is_object() != members["error"]["code"].is_i64());
    }
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let (dir, workspace) = started();
    drop(workspace);
    let path = dir.path().join(STORE);
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&path).unwrap();
    let error = Workspace::new(dir.path()).approvals().count(RUN).unwrap_err();
    assert!(error.to_string().contains("format 99"), "{error}");
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_file_that_is_no_store_is_reported_by_name_and_kept() {
    let (dir, workspace) = started();
    drop(workspace);
    let (path, prose) = (dir.path().join(STORE), "not a database\n".repeat(100));
    fs::write(&path, &prose).unwrap();
    let error = Workspace::new(dir.path()).approvals().count(RUN).unwrap_err();
    assert!(matches!(&error, Error::Store(StoreError::Corrupt(why)) if why.contains(STORE)));
    assert_eq!(fs::read_to_string(&path).unwrap(), prose);
}
