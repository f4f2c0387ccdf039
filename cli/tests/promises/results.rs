//! Run folders, reports and stored evidence of each format.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::project::{Project, claim, stored_claim};
use crate::support::proofrail;
use crate::versions;

fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Each holds two trials of `plain`, which score 0.5, and two of `reminded`, which score 1. Every
/// run has two requests of 10 input and 5 output tokens.
pub(crate) fn run_folders_are_graded() {
    for folder in versions("run-folder") {
        let graded =
            proofrail(["grade", folder.to_str().unwrap(), "--format", "json"]).exits(0).json();
        for (arm, (name, mean)) in [("plain", 0.5), ("reminded", 1.0)].into_iter().enumerate() {
            let found = ["/name", "/runs", "/mean", "/tokens/input", "/tokens/output"]
                .map(|member| graded["arms"][arm].pointer(member).unwrap().clone());
            assert_eq!(json!(found), json!([name, 2, mean, 40, 20]));
        }
        assert_eq!(graded["experiments"][0]["missing"], 0);
        for earlier in versions("grade") {
            has_every_member(&graded, &read(&earlier), "");
        }
    }
}

pub(crate) fn reports_verify_and_compare() {
    let project = with_evidence(versions("evidence").iter().max().unwrap());
    project.report("out").exits(0);
    for earlier in versions("report") {
        let folder = shell_words::quote(earlier.to_str().unwrap());
        project.proofrail(&format!("report verify {folder}")).exits(0);
        project.proofrail(&format!("report diff {folder} out")).exits(0);
        for file in ["report.json", "statement.intoto.json"] {
            has_every_member(&project.json(&format!("out/{file}")), &read(&earlier.join(file)), "");
        }
    }
}

pub(crate) fn stored_evidence_counts() {
    for evidence in versions("evidence") {
        let project = with_evidence(&evidence);
        // Format 1 does not say what was claimed, so it is shown and supports nothing.
        let status = if read(&evidence)["format"] == 1 { "HYPOTHESIS" } else { "MEASURED" };
        assert_eq!(project.statuses(), [status, "MEASURED"]);
        assert!(project.read("out/report.md").contains("time: 1.5, against at most 2."));
    }
}

/// The project whose evidence and reports are kept.
fn with_evidence(evidence: &Path) -> Project {
    let claims = [
        stored_claim("fast", "benchmark.atMost = { time = 2 }"),
        claim("sorted", "cases = ['digest/keys/']"),
    ];
    let project = Project::new(&claims.concat());
    fs::copy(evidence, project.path("evidence.json")).unwrap();
    project
}

/// Of an array, the first item stands for all.
fn has_every_member(now: &Value, earlier: &Value, place: &str) {
    assert_eq!(std::mem::discriminant(now), std::mem::discriminant(earlier), "{place} has changed");
    for (name, member) in earlier.as_object().into_iter().flatten() {
        has_every_member(&now[name], member, &format!("{place}/{name}"));
    }
    if let Some(first) = earlier.get(0) {
        has_every_member(&now[0], first, &format!("{place}/0"));
    }
}
