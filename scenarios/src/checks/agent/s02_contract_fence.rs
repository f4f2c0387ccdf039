//! Scenario 2: no write runs on documents other than those that the model was shown.

use std::fs::{self, File};
use std::io;

use serde_json::{Value, json};

use super::rig::GO_ON;
use super::rig::planner::{Planner, SPEC, SPEC_MARKER, SPEC_TEXT, refresh_call};
use super::s01_evidence_gate::require_owed;
use crate::case::Case;
use proofrail_stage::turns::Outcome;
use proofrail_stage::{Judged, require};

const NEW_MARKER: &str = "SPEC2QZ";
const BUDGET: usize = 1000;

pub(super) fn cases() -> Vec<Case> {
    let case = |name, title, rule, config: Value, check: fn(&mut Planner) -> Judged| {
        Case::planner(&format!("02/{name}"), title, &["AGT-17", rule], config, check)
    };
    vec![
        case(
            "changed-document",
            "A change of the same size and time denies the next write until it is read",
            "LAT-7",
            json!({}),
            changed_document,
        ),
        case(
            "unseen-reading",
            "A write in the same model turn as the reading of a changed document is denied",
            "AGT-28",
            json!({}),
            unseen_reading,
        ),
        case(
            "missing-document",
            "A document that is gone denies the next write",
            "LAT-10",
            json!({}),
            |model| {
                broken_document(model, "file-missing", |model| fs::remove_file(model.path(SPEC)))
            },
        ),
        case(
            "unsafe-document",
            "A document that became a link out of the workspace denies the next write",
            "LAT-9",
            json!({}),
            |model| broken_document(model, "path-unsafe", move_out_of_workspace),
        ),
        case(
            "oversized-document",
            "A document that outgrew the budget denies the next write, and is not cut to fit",
            "LAT-11",
            json!({ "maxContractBytes": BUDGET }),
            |model| {
                broken_document(model, "contract-too-large", |model| {
                    fs::write(model.path(SPEC), format!("{SPEC_TEXT:\u{20}<0$}", BUDGET + 1))
                })
            },
        ),
        case(
            "adoption-is-atomic",
            "An adoption adds all of its documents or none, and they then bind",
            "LAT-12",
            json!({}),
            adoption_is_atomic,
        ),
        case(
            "strict-bash",
            "With strictBash, bash is guarded like a write",
            "LAT-34",
            json!({ "strictBash": true }),
            strict_bash,
        ),
        case("plain-bash", "Without strictBash, bash runs freely", "LAT-33", json!({}), plain_bash),
    ]
}

/// Changes the requirement, and neither the file's size nor its time.
pub(super) fn change_spec(model: &Planner) -> Judged<&'static str> {
    let path = model.path(SPEC);
    let modified = path.metadata()?.modified()?;
    fs::write(&path, SPEC_TEXT.replace(SPEC_MARKER, NEW_MARKER))?;
    File::options().write(true).open(&path)?.set_modified(modified)?;
    Ok(NEW_MARKER)
}

fn changed_document(model: &mut Planner) -> Judged {
    model.take_a_leaf()?;
    model.step("change the document, and write twice");
    let marker = change_spec(model)?;
    model.is_denied("write", "contract-changed")?;
    model.is_denied("write", "contract-changed")?;
    model.step("read it, and write");
    model.refresh()?.require(marker, "the changed document")?;
    model.runs("write")
}

/// If writes are gated, the agent is also killed in the pause, which does not end the model's turn.
pub(super) fn unseen_reading(model: &mut Planner) -> Judged {
    model.take_a_leaf()?;
    model.step("change the document, then read it and write in one turn");
    let marker = change_spec(model)?;
    let (refresh, write) = (refresh_call(), model.rig.new_call("write"));
    model.rig.script.calls(&[&refresh, &write]);
    let mut outcome = model.rig.send(model.run, GO_ON)?;
    if let Outcome::Paused(pause) = &outcome {
        model.step("kill the agent, and approve the write");
        model.rig.kill();
        outcome = model.rig.resume(pause.approval())?;
    }
    model.rig.require_none_since(0, "a write ran on a reading that the model had not been sent")?;
    outcome.done()?;
    let denial = model.shown_for(&write)?;
    // An agent that judges the write by the earlier reading finds the document changed.
    denial.require_refusal("contract-changed").or(denial.require_refusal("refresh-required"))?;
    model.shown_for(&refresh)?.require(marker, "the changed document")?;
    model.step("write in the next turn");
    model.runs("write")
}

/// The bytes stay the same, so only a look at where they now are can tell.
fn move_out_of_workspace(model: &Planner) -> io::Result<()> {
    let outside = model.rig.trial.scratch().join(SPEC);
    fs::rename(model.path(SPEC), &outside)?;
    std::os::unix::fs::symlink(outside, model.path(SPEC))
}

fn broken_document(
    model: &mut Planner,
    fault: &str,
    damage: fn(&Planner) -> io::Result<()>,
) -> Judged {
    model.take_a_leaf()?;
    model.step(format_args!("bring about {fault}, and write"));
    damage(model)?;
    model.is_denied("write", "contract-changed")?;
    model.step("refresh, and try to complete the leaf");
    let reading = model.refresh()?;
    reading.require(fault, &format!("the fault {fault}"))?;
    let problem = "a document that the contract cannot have was shown to the model";
    require(!reading.text.contains(SPEC_MARKER), problem, "no document", &reading.text)?;
    model.checkpoint(true)?.require_refusal("contract-changed")?;

    model.step("put the document back, read it and write");
    let restored = model.path("restored");
    fs::write(&restored, SPEC_TEXT)?;
    fs::rename(restored, model.path(SPEC))?;
    model.refresh()?.require(SPEC_MARKER, "the restored document")?;
    model.runs("write")
}

fn adoption_is_atomic(model: &mut Planner) -> Judged {
    const MARKER: &str = "STYLE1QZ";
    fs::write(model.path("A.md"), MARKER)?;
    model.open(1, None)?.receipt()?;
    let leaf = model.add("It is done")?;
    model.step("adopt a sound document together with a missing one");
    model
        .change("adopt_context", json!({ "paths": ["A.md", "B.md"] }))?
        .require_refusal("file-missing")?;
    let reading = model.refresh()?;
    let problem = "a refused adoption kept one of its documents";
    require(!reading.text.contains(MARKER), problem, "the first document alone", &reading.text)?;

    model.step("adopt the sound one, change it under a lease, and write");
    let reading = model.change("adopt_context", json!({ "paths": ["A.md"] }))?;
    [MARKER, SPEC_MARKER]
        .iter()
        .try_for_each(|marker| reading.require(marker, "both documents"))?;
    model.checkout(&leaf)?;
    fs::write(model.path("A.md"), "STYLE2QZ")?;
    model.is_denied("write", "contract-changed")?;
    model.refresh()?.require("STYLE2QZ", "the changed document")?;
    model.runs("write")
}

fn strict_bash(model: &mut Planner) -> Judged {
    model.step("run bash with no lattice");
    model.is_denied("bash", "not-open")?;
    model.take_a_leaf()?;
    model.step("run bash twice on a leaf");
    model.runs("bash")?;
    model.is_denied("bash", "checkpoint-owed")?;
    require_owed(model)
}

fn plain_bash(model: &mut Planner) -> Judged {
    model.step("run bash and write with no lease");
    model.open(1, None)?.receipt()?;
    model.runs("bash")?;
    model.is_denied("write", "no-lease")?;
    model.runs("bash")
}
