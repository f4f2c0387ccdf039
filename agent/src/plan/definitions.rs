//! The lattice's tools as a model sees them. None takes a session, an answer or an approval.

use proofrail_core::approval::Policy;
use proofrail_core::lattice::IntakeMode;
use serde_json::json;

use crate::tools::{Tool, integer, list, object, text};

pub(crate) fn all(intake: IntakeMode) -> Vec<Tool> {
    let receipt = || ("receipt", text());
    let node = || ("node", text());
    let [title, acceptance] = ["title", "acceptance"].map(|name| move || (name, text()));
    let paths = || ("paths", list(text()));
    let only_true = |name| (name, json!({ "type": "boolean", "enum": [true] }));
    let mut tools = vec![
        (
            "open",
            "Starts the plan. paths are the documents that govern the work, steps your estimate.",
            object(
                [title(), ("objective", text()), paths(), ("steps", integer())],
                (intake != IntakeMode::Off).then(|| ("intake", text())),
            ),
        ),
        (
            "refresh_context",
            "Reads the documents, for a receipt that buys one change.",
            object([], []),
        ),
        ("adopt_context", "Adds governing documents.", object([receipt(), paths()], [])),
        (
            "add",
            "Adds a node, as a root or under a parent. acceptance says when it is done.",
            object([receipt(), title(), acceptance()], [("parent", text())]),
        ),
        (
            "split",
            "Gives a leaf two or more children.",
            object(
                [receipt(), node(), ("children", list(object([title(), acceptance()], [])))],
                [],
            ),
        ),
        (
            "update",
            "Rewords a node, blocks it with a note, unblocks it, or reconciles it after a reframe.",
            object(
                [receipt(), node()],
                [
                    title(),
                    acceptance(),
                    ("block", text()),
                    only_true("unblock"),
                    only_true("reconcile"),
                ],
            ),
        ),
        ("archive", "Gives a leaf up.", object([receipt(), node(), ("note", text())], [])),
        (
            "checkout",
            "Takes the lease on a leaf, which writing needs. takeover names a holder that is gone.",
            object([receipt(), node()], [("takeover", text())]),
        ),
        ("release", "Ends the lease and leaves its leaf open.", object([receipt()], [])),
        (
            "checkpoint",
            "Accounts for the last write. complete finishes the leaf, and needs refs as evidence.",
            object(
                [
                    receipt(),
                    ("summary", text()),
                    ("refs", list(text())),
                    ("complete", json!({ "type": "boolean" })),
                ],
                [],
            ),
        ),
        ("status", "Lists open work, or one node.", object([], [node(), ("maxNodes", integer())])),
    ];
    if intake != IntakeMode::Off {
        let proposal = || {
            let questions = list(object([("question", text())], []));
            [("steps", integer()), ("framing", framing()), ("questions", questions)]
        };
        tools.extend([
            (
                "intake",
                "Before long work: puts your framing and one to five questions to the person.",
                object(proposal(), []),
            ),
            (
                "reframe",
                "When the goal changes: a new intake, after which open nodes must be reconciled.",
                object([receipt()].into_iter().chain(proposal()), []),
            ),
        ]);
    }
    let to_tool = |(verb, description, parameters)| {
        Tool::new(&format!("lattice_{verb}"), description, parameters, Policy::Allow)
    };
    tools.into_iter().map(to_tool).collect()
}

pub(crate) fn gives_reading(tool: &str) -> bool {
    ["lattice_open", "lattice_refresh_context", "lattice_adopt_context", "lattice_reframe"]
        .contains(&tool)
}

pub(crate) fn takes_receipt(tool: &str) -> bool {
    let takes_one = |it: &Tool| it.parameters["properties"].get("receipt").is_some();
    tool.starts_with("lattice_")
        && all(IntakeMode::Guided).iter().any(|it| it.name == tool && takes_one(it))
}

fn framing() -> serde_json::Value {
    let texts = ["request", "boundary", "horizon", "outcome"].map(|name| (name, text()));
    let lists = [
        "facts",
        "decisions",
        "assumptions",
        "unknowns",
        "invariants",
        "changeables",
        "forces",
        "variables",
    ];
    object(texts.into_iter().chain(lists.map(|name| (name, list(text())))), [])
}
