//! For each store, a history that leaves rows of every kind, and calls that depend on them all.

use std::fmt::Debug;

use proofrail_core::approval::{Call, Decision, Policy, Role, Unit};
use proofrail_core::fold::{self, Cursor, Event, Fact, FactKind, FoldKind, Trigger};
use proofrail_core::lattice::params;
use proofrail_core::{Error, StoreError, Workspace};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub(super) file: &'static str,
    pub(super) begin: fn(&mut Workspace),
    /// Takes the number of the round.
    pub(super) go_on: fn(&mut Workspace, u64),
    /// No call here depends on an earlier one's success.
    pub(super) ask: fn(&mut Workspace) -> Vec<Answer>,
}

pub(super) const STORES: [Subject; 3] = [
    Subject { file: "approval.sqlite", begin: approve, go_on: begin_a_call, ask: ask_approvals },
    Subject { file: "lattice.sqlite", begin: plan, go_on: work_on_a_leaf, ask: ask_lattice },
    Subject { file: "fold.sqlite", begin: converse, go_on: fold_a_turn, ask: ask_folds },
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    /// A result, or a refusal by the contract's rules.
    Given(String),
    Corrupt,
    Failed(String),
}

fn answer<T: Debug, R: Debug>(outcome: Result<T, Error<R>>) -> Answer {
    match outcome {
        Err(Error::Store(StoreError::Corrupt(_))) => Answer::Corrupt,
        Err(Error::Store(error)) => Answer::Failed(error.to_string()),
        other => Answer::Given(format!("{other:?}")),
    }
}

fn pay(call_id: &str, eur: u32) -> Call {
    let arguments = format!(r#"{{"eur":{eur}}}"#);
    Call { call_id: call_id.into(), name: "pay".into(), source: "bank".into(), arguments }
}

fn approve(workspace: &mut Workspace) {
    let approvals = workspace.approvals();
    for run in ["approved", "begun0", "begun1", "allowed"] {
        approvals.start(run, Unit::Invocations, Role::Main, &"0".repeat(32)).unwrap();
        for id in ["a0", "a1", "a2"] {
            approvals.request(run, &pay(id, 1), Policy::Allow).unwrap();
        }
        if run != "allowed" {
            approvals.request(run, &pay("c", 100), Policy::Ask).unwrap();
            approvals.decide(run, &pay("c", 100), Decision::Approved, None).unwrap();
        }
    }
}

fn begin_a_call(workspace: &mut Workspace, round: u64) {
    workspace.approvals().begin("allowed", &pay(&format!("a{round}"), 1)).unwrap();
    workspace.approvals().begin(&format!("begun{round}"), &pay("c", 100)).unwrap();
}

fn ask_approvals(workspace: &mut Workspace) -> Vec<Answer> {
    let approvals = workspace.approvals();
    vec![
        answer(approvals.begin("approved", &pay("c", 900))),
        answer(approvals.checkpoint("approved")),
        answer(approvals.checkpoint("allowed")),
        answer(approvals.begin("begun0", &pay("c", 100))),
        answer(approvals.start("begun1", Unit::Invocations, Role::Main, &"0".repeat(32))),
        answer(approvals.request("allowed", &pay("a0", 1), Policy::Allow)),
        answer(approvals.begin("allowed", &pay("a1", 1))),
        answer(approvals.begin("allowed", &pay("a2", 1))),
        answer(approvals.begin("approved", &pay("c", 100))),
    ]
}

fn with_receipt<T: DeserializeOwned>(workspace: &mut Workspace, mut members: Value) -> T {
    members["receipt"] = workspace.lattice().refresh("s").unwrap().receipt.into();
    serde_json::from_value(members).unwrap()
}

fn plan(workspace: &mut Workspace) {
    std::fs::write(workspace.dir().join("S"), "Spec\n").unwrap();
    let open = r#"{"title":"T","objective":"O","paths":["S"],"steps":1}"#;
    workspace.lattice().open("s", &params::from_json(open).unwrap()).unwrap();
    let work = json!({ "title": "Task", "acceptance": "It works" });
    let add = with_receipt(workspace, work.clone());
    workspace.lattice().add("s", &add).unwrap();
    let split = with_receipt(workspace, json!({ "node": "n1", "children": vec![work; 5] }));
    workspace.lattice().split("s", &split).unwrap();
}

fn work_on_a_leaf(workspace: &mut Workspace, round: u64) {
    let checkout = with_receipt(workspace, json!({ "node": format!("n{}", 2 + round) }));
    workspace.lattice().checkout("s", &checkout).unwrap();
    let done =
        with_receipt(workspace, json!({ "summary": "Did it", "refs": ["S"], "complete": true }));
    workspace.lattice().checkpoint("s", &done).unwrap();
}

fn ask_lattice(workspace: &mut Workspace) -> Vec<Answer> {
    let lattice = workspace.lattice();
    let mut status = |members| answer(lattice.status(&serde_json::from_value(members).unwrap()));
    vec![
        status(json!({})),
        status(json!({ "maxNodes": 2 })),
        status(json!({ "node": "n1", "maxNodes": 2 })),
        status(json!({ "node": "n3" })),
        answer(lattice.outline(None, 100)),
        answer(lattice.authorize("s", "c", "write")),
        answer(lattice.verify(None)),
    ]
}

fn turn(words: &str, value: &str) -> [Event; 2] {
    let said = Event::user(format!("{words} {}", "filler ".repeat(60)));
    [said, Event::user("So.").with_fact(Fact::set(FactKind::Value, "k", value))]
}

fn converse(workspace: &mut Workspace) {
    let rule = Event::user("Mind.").with_fact(Fact::set(FactKind::Constraint, "prod", "no edits"));
    for session in ["s", "t"] {
        workspace.folds().append(session, std::slice::from_ref(&rule), None).unwrap();
        let span = workspace.folds().append(session, &turn("zebra", session), None).unwrap();
        workspace.folds().commit(session, 0, FoldKind::Leaf, span.end, None).unwrap();
    }
}

fn fold_a_turn(workspace: &mut Workspace, round: u64) {
    let folds = workspace.folds();
    let span = folds.append("s", &turn(&format!("zebra only{round}"), "new"), None).unwrap();
    folds.commit("s", 1 + round, FoldKind::Leaf, span.end, None).unwrap();
    folds.append("s", &turn("unfolded", "newest"), None).unwrap();
}

fn ask_folds(workspace: &mut Workspace) -> Vec<Answer> {
    let folds = workspace.folds();
    let mut answers = Vec::new();
    // FOLD-31 has its own ways to report a damaged bundle.
    for query in ["zebra", "only0", "only1", "f"] {
        answers.push(match folds.search("s", query, None, None) {
            Ok(found) if found.damaged > 0 => Answer::Corrupt,
            outcome => answer(outcome),
        });
    }
    answers.push(match folds.recall("s", Cursor::at(3), None) {
        Err(error) if error.reason() == Some(fold::Reason::Unavailable) => Answer::Corrupt,
        outcome => answer(outcome),
    });
    answers.extend([
        answer(folds.sessions()),
        answer(folds.surface("s")),
        answer(folds.state("s")),
        answer(folds.plan("s", Trigger::Overflow)),
        answer(folds.commit("s", 3, FoldKind::Root, 10, None)),
    ]);
    let claim = Fact::set(FactKind::Value, "k", "claimed");
    let claim = Event::assistant("It is so.", Vec::new()).with_fact(claim);
    answers.push(answer(folds.append("t", &[claim], None)));
    answers.push(answer(folds.append("t", &turn("more", "last"), None)));
    answers
}
