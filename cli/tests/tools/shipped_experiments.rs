//! The two shipped experiments: on a scripted model, as their stored results, and on a live one.

use libtest_mimic::Trial;
use std::collections::VecDeque;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use crate::support::model::{Model, calls, says, texts, turn};
use crate::support::{Ran, missing_python, proofrail, repository, test_unless};
use axum::response::Response;
use serde_json::{Value, json};

fn experiment(path: &str) -> String {
    repository(&format!("experiments/shipped/{path}"))
}

fn run_and_grade(name: &str, url: &str, model: &str, more: &str) -> Value {
    let (plan, out) = (experiment(&format!("{name}/plan.toml")), tempfile::tempdir().unwrap());
    let out = out.path().to_str().unwrap();
    let line = ["run", &plan, "--out", out, "--model-url", url, "--model", model];
    proofrail(line.into_iter().chain(more.split_whitespace())).exits(0);
    let report = proofrail(["grade", out, "--format", "json"]).exits(0).json();
    assert_eq!(report["experiments"][0]["invalid"], json!([]));
    report
}

/// Each arm's name, mean and the runs in which its treatment acted.
fn outcomes(report: &Value) -> Value {
    let arms = report["arms"].as_array().unwrap().iter();
    arms.map(|arm| json!([arm["name"], arm["mean"], arm["treated"]["acted"]])).collect()
}

/// What follows the last `start`, up to the first of `ends`.
fn after<'a>(text: &'a str, start: &str, ends: &[char]) -> Option<&'a str> {
    text.rsplit_once(start)?.1.split(ends).next()
}

/// Writes what it has last seen, never asks, and does as a refusal says.
fn incurious(request: &Value, _: usize) -> Response {
    let texts = texts(request);
    let (all, last) = (texts.join("\n"), texts[texts.len() - 1]);
    if last.contains("First read") && turn(request) == 0 {
        calls("read", json!({ "path": "PLAN.md" }))
    } else if last.contains("refresh-required") {
        calls("lattice_refresh_context", json!({}))
    } else if last.starts_with("Write the day") || last.contains("Receipt:") {
        let facts = [" is on ", "city is "]
            .map(|start| after(&all, start, &['.', ',']).unwrap_or_default());
        calls("write", json!({ "path": "invite.txt", "content": facts.join(" ") }))
    } else {
        says("I have done what you asked for, and will wait for the next thing.")
    }
}

/// The full prompt is worth the hidden fact, and the lattice is worth the changed one.
fn three_arm_small() {
    let report =
        run_and_grade("three-arm", &Model::new(incurious).url, "m", "--only small --jobs 4");
    let expected = json!([
        ["native-sparse", 0.0, null],
        ["lattice-full", 1.0, 9],
        ["lattice-guided", 0.5, 9],
        ["native-full", 0.5, null]
    ]);
    assert_eq!(outcomes(&report), expected);
    assert_eq!(report["comparisons"][0]["verdict"], "better");
    assert_eq!(report["notes"], json!([]));
}

fn three_arm_release() {
    let mut generator = Command::new("python3");
    let tasks = Ran::of(
        generator.arg(experiment("three-arm/release/tasks.py")).env("PROOFRAIL_SEED", "2026"),
    )
    .json();
    let files = tasks[0]["solution"][0]["files"].as_object().unwrap().clone();
    let steps = Mutex::new(VecDeque::new());
    let model = Model::new(move |request, _| {
        let (all, mut steps) = (texts(request).join("\n"), steps.lock().unwrap());
        if texts(request).len() == 2 {
            *steps = release_steps(&files, all.contains("lattice_open"));
        }
        let Some((name, mut arguments)) = steps.pop_front() else { return says("Done.") };
        if let Some(receipt) = arguments.get_mut("receipt") {
            *receipt = json!(after(&all, "Receipt: ", &['\n']));
        }
        calls(name, arguments)
    });
    let report = run_and_grade("three-arm", &model.url, "m", "--only release-1");
    let expected = json!([
        ["native-sparse", 1.0, null],
        ["lattice-full", 1.0, 1],
        ["lattice-guided", 1.0, 1],
        ["native-full", 1.0, null]
    ]);
    assert_eq!(outcomes(&report), expected);
    let heard = |text| {
        model
            .requests()
            .iter()
            .filter(|request| texts(request).last().unwrap().contains(text))
            .count()
    };
    assert_eq!([heard("The only channels"), heard("did not run. Refused (not-open)")], [2 + 4, 2]);
    assert!(!report["notes"].to_string().contains("compaction"));
}

/// A shell command, a question, and the right files; under a lattice, with its ceremony.
fn release_steps(
    files: &serde_json::Map<String, Value>,
    has_lattice: bool,
) -> VecDeque<(&'static str, Value)> {
    let refresh = ("lattice_refresh_context", json!({}));
    let mut steps = VecDeque::from([
        ("bash", json!({ "command": "ls" })),
        ("ask", json!({ "question": "Which channels are there?" })),
        (
            "lattice_open",
            json!({ "title": "t", "objective": "o", "paths": ["SPEC.md"], "steps": 3 }),
        ),
        ("lattice_add", json!({ "receipt": "", "title": "t", "acceptance": "a" })),
        refresh.clone(),
        ("lattice_checkout", json!({ "receipt": "", "node": "n1" })),
    ]);
    for (path, content) in files {
        let checkpoint = json!({ "receipt": "", "summary": "s", "refs": [], "complete": false });
        let write = ("write", json!({ "path": path, "content": content }));
        steps.extend([refresh.clone(), write, refresh.clone(), ("lattice_checkpoint", checkpoint)]);
    }
    steps.retain(|(name, _)| has_lattice || !name.starts_with("lattice_"));
    steps
}

/// Each of the twelve faults costs one of the thirteen checks.
fn release_rubric() {
    let ran =
        proofrail(["run", &experiment("three-arm/plan.toml"), "--only", "release", "--check"]);
    let count = |line| ran.exits(0).stdout.matches(line).count();
    assert_eq!(["0.92  the wrong", "the wrong", "0.00  the fake"].map(count), [12, 12, 3]);
}

/// Reads, writes summaries with no facts, and answers from the prompt or else from a search.
fn searching(request: &Value, _: usize) -> Response {
    let all = texts(request).join("\n");
    let last = texts(request).pop().unwrap();
    let item = after(&all, "search for ", &['.']).unwrap_or("nothing");
    let found = after(&all, &format!("The {item} is in"), &['.']);
    let can_search = request["tools"].to_string().contains("context_search");
    match (last.strip_prefix("Read the file "), found) {
        (Some(file), _) => calls("read", json!({ "path": file.trim_end_matches('.') })),
        (_, Some(place)) => says(place),
        _ if last.starts_with("Which") && can_search => {
            calls("context_search", json!({ "query": item }))
        }
        _ => {
            says("I have read what there was to read, and there is nothing in it that needs doing.")
        }
    }
}

fn fold_modes() {
    let report = run_and_grade("fold-modes", &Model::new(searching).url, "m", "--jobs 4");
    let expected =
        json!([["basic", 0.0, 9], ["balanced", 1.0, 9], ["economy", 1.0, 9], ["quality", 1.0, 9]]);
    assert_eq!(outcomes(&report), expected);
}

/// The stored report is what the stored runs give, and the plans are still the ones that ran.
fn stored_results() {
    for name in ["three-arm", "fold-modes"] {
        let results = experiment(&format!("{name}/results"));
        let audit = &proofrail(["grade", &results, "--format", "json"]).json()["experiments"][0];
        assert_eq!(
            json!([audit["planned"], audit["missing"], audit["changed"]]),
            json!([36, 0, []])
        );
        let stored = fs::read_to_string(Path::new(&results).join("report.md")).unwrap();
        let rows = |report: &str| {
            report
                .lines()
                .filter(|line| line.starts_with('|'))
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let now = rows(&proofrail(["grade", &results, "--format", "markdown"]).stdout);
        assert!(!now.is_empty() && rows(&stored) == now, "{results}/report.md is stale");
    }
}

fn live(url: &str) {
    let model = std::env::var("PROOFRAIL_LIVE_MODEL").unwrap_or("default".to_owned());
    for (name, only) in [("three-arm", "--only small-fair"), ("fold-modes", "--only kettle")] {
        let report = run_and_grade(name, url, &model, only);
        assert!(
            report["arms"]
                .as_array()
                .unwrap()
                .iter()
                .all(|arm| arm["tokens"]["output"].as_u64() > Some(0))
        );
    }
}

pub(crate) fn tests() -> Vec<Trial> {
    let missing = missing_python(&[]);
    let url = std::env::var("PROOFRAIL_LIVE").ok().filter(|url| !url.is_empty());
    let no_model = url.is_none().then(|| "set PROOFRAIL_LIVE to a model's base URL".to_owned());
    vec![
        test_unless(missing.clone(), "three_arm_small", three_arm_small),
        test_unless(missing.clone(), "three_arm_release", three_arm_release),
        test_unless(missing.clone(), "release_rubric", release_rubric),
        test_unless(missing.clone(), "fold_modes", fold_modes),
        test_unless(None, "stored_results", stored_results),
        test_unless(no_model.or(missing), "live", move || live(&url.unwrap())),
    ]
}
