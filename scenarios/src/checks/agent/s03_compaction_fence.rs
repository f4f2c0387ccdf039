//! Scenario 3: what a compaction takes out of the prompt no longer counts as read.

use serde_json::json;

use super::rig::planner::{Planner, SPEC_MARKER};
use super::s01_evidence_gate::require_owed;
use crate::case::Case;
use proofrail_stage::Judged;

/// Room for the lattice's tools and a few readings.
pub(super) const WINDOW: usize = 8000;
pub(super) const SHARE: usize = 5;

pub(super) fn cases() -> Vec<Case> {
    let case = |name, title, check: fn(&mut Planner) -> Judged| {
        let in_small_window = move |model: &mut Planner| {
            model.rig.set_window(WINDOW);
            check(model)
        };
        Case::planner(name, title, &["AGT-21", "LAT-8"], json!({}), in_small_window)
            .contract("fold")
    };
    vec![
        case(
            "03/fold-voids-the-receipt",
            "A receipt from before a compaction buys nothing",
            fold_voids_the_receipt,
        ),
        case(
            "03/fold-denies-the-write",
            "After a compaction a write waits until the contract is shown again, over a restart too",
            fold_denies_the_write,
        ),
        case("03/fold-keeps-the-debt", "Lease and debt outlast a compaction", fold_keeps_the_debt),
    ]
}

fn compact(model: &mut Planner) -> Judged {
    model.step("fill the window until the agent compacts");
    model.rig.compact(model.run, SHARE)
}

fn fold_voids_the_receipt(model: &mut Planner) -> Judged {
    let receipt = model.open(1, None)?.receipt()?;
    compact(model)?;
    model.step("add with the receipt from before");
    let add = json!({ "receipt": receipt, "title": "A part", "acceptance": "It is done" });
    model.call("add", add)?.require_refusal("refresh-required")?;
    model.step("read the contract again, and add");
    model.refresh()?.require(SPEC_MARKER, "the document")?;
    model.add("It is done").map(drop)
}

fn fold_denies_the_write(model: &mut Planner) -> Judged {
    model.take_a_leaf()?;
    compact(model)?;
    model.step("write in a new process");
    model.rig.kill();
    model.is_denied("write", "refresh-required")?;
    model.step("read the contract again, and write");
    model.refresh()?.require(SPEC_MARKER, "the document")?;
    model.runs("write")
}

fn fold_keeps_the_debt(model: &mut Planner) -> Judged {
    model.take_a_leaf()?;
    model.runs("write")?;
    compact(model)?;
    model.refresh()?;
    require_owed(model)
}
