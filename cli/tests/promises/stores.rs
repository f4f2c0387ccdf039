//! Stores, checkpoints and exports of each format, continued by each port.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::support::model::{Model, says, texts};
use crate::support::{self, PROOFRAIL, Ran, proofrail, test_unless};
use crate::{released, versions};

const ALL: &[&str] = &["approval", "lattice", "fold"];

pub(crate) fn tests() -> Vec<Trial> {
    let ports = [
        ("rust", vec![PROOFRAIL.to_owned(), "port".to_owned()], ALL, None),
        ("python", support::python_port().into(), ALL, support::missing_python(&[])),
        ("typescript", support::typescript_port().into(), &ALL[..1], support::missing_typescript()),
    ];
    let test =
        |(name, command, contracts, missing): (&'static str, Vec<String>, &'static [&str], _)| {
            test_unless(missing, format!("{name}_continues_what_was_stored"), move || {
                let mut vectors = Vec::new();
                for store in versions(&format!("{name}-store")) {
                    vectors.extend(
                        contracts.iter().map(|contract| (*contract, on_store(&store, contract))),
                    );
                }
                vectors
                    .extend(versions("checkpoint").iter().map(|file| ("approval", restores(file))));
                vectors.extend(versions("export").iter().map(|file| ("lattice", imports(file))));
                vectors.retain(|(contract, _)| contracts.contains(contract));
                passes(&command, &vectors);
            })
        };
    ports.into_iter().map(test).collect()
}

fn passes(command: &[String], vectors: &[(&str, Value)]) {
    let dir = tempfile::tempdir().unwrap();
    for (number, (contract, vector)) in vectors.iter().enumerate() {
        let topic = dir.path().join(contract).join("released");
        fs::create_dir_all(&topic).unwrap();
        fs::write(topic.join(format!("v{number}.json")), vector.to_string()).unwrap();
    }
    let (port, dir) = (shell_words::join(command), dir.path().to_str().unwrap());
    let ran = proofrail(["check", "--port", &port, "--vectors", dir, "--format", "json"]);
    assert_eq!(ran.exits(0).json()["summary"]["pass"], vectors.len());
}

/// Each was left at a pending `write` of "stored", after the user had given a door code.
pub(crate) fn the_agent_continues_its_session() {
    for session in versions("agent-session") {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join(".proofrail")).unwrap();
        for (path, bytes) in unpacked(&session) {
            fs::write(dir.path().join(path), bytes).unwrap();
        }
        fs::write(dir.path().join("typed"), "y\n").unwrap();
        let model = Model::new(|_, _| says("Done."));
        let mut agent = Command::new(PROOFRAIL);
        agent.args(["agent", "--model", "m", "--model-url", &model.url]).current_dir(&dir);
        Ran::of(agent.stdin(File::open(dir.path().join("typed")).unwrap())).exits(0);
        assert_eq!(fs::read_to_string(dir.path().join("out.txt")).unwrap(), "stored");
        assert!(texts(&model.requests()[0]).contains(&"The door code is 4417."));
    }
}

/// Each was left with the `Write` "c" of the conversation "first" running, on its own reading.
pub(crate) fn the_guard_continues_its_state() {
    for state in versions("guard-state") {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join(".proofrail")).unwrap();
        for (path, bytes) in unpacked(&state) {
            fs::write(dir.path().join(path), bytes).unwrap();
        }
        fs::write(dir.path().join("SPEC.md"), "Be brief.\n").unwrap();
        let run = |words: &[&str], event: Value| {
            fs::write(dir.path().join("event"), event.to_string()).unwrap();
            let input = File::open(dir.path().join("event")).unwrap();
            Ran::of(Command::new(PROOFRAIL).args(words).arg("--dir").arg(dir.path()).stdin(input))
        };
        let hook = |event, session| {
            let event = json!({
                "hook_event_name": event, "session_id": session,
                "tool_name": (event == "PreToolUse").then_some("Write"), "tool_use_id": "d",
            });
            run(&["guard"], event)
        };
        hook("PreToolUse", "second").exits(2).says("another conversation");
        for (session, outcome) in [("second", "running"), ("first", "unknown")] {
            hook("UserPromptSubmit", session).exits(0);
            let status = run(&["lattice", "status", "--format", "json"], Value::Null).json();
            assert_eq!(status["lease"]["debt"]["outcome"], outcome);
        }
        hook("PreToolUse", "first").exits(2).says("checkpoint-owed");
    }
}

pub(crate) fn looking_leaves_an_older_store_as_it_is() {
    for store in versions("rust-store") {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join(".proofrail")).unwrap();
        for (path, bytes) in unpacked(&store) {
            fs::write(dir.path().join(path), bytes).unwrap();
        }
        let mut search = Command::new(PROOFRAIL);
        Ran::of(search.args(["context", "search", "Zürich"]).current_dir(&dir))
            .exits(0)
            .says("Serve");
        for (path, bytes) in unpacked(&store) {
            assert!(fs::read(dir.path().join(path)).unwrap() == bytes);
        }
    }
}

/// A store's files, by their paths in a workspace.
fn unpacked(store: &Path) -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    store.read_dir().unwrap().map(|entry| {
        let (packed, mut bytes) = (entry.unwrap().path(), Vec::new());
        GzDecoder::new(File::open(&packed).unwrap()).read_to_end(&mut bytes).unwrap();
        (Path::new(".proofrail").join(packed.file_stem().unwrap()), bytes)
    })
}

/// The contract's vector in `released/vectors`, after steps that put the store in place.
fn on_store(store: &Path, contract: &str) -> Value {
    let mut steps = vec![
        json!({"restart": true, "initialize": false}),
        json!({"mkdir": ".proofrail"}),
        json!({"remove": ".proofrail"}),
    ];
    for (path, bytes) in unpacked(store) {
        steps.push(json!({"write": path, "hex": hex::encode(bytes)}));
    }
    steps.push(json!({"restart": true}));
    let text = fs::read_to_string(released(&format!("vectors/{contract}.json"))).unwrap();
    let mut vector: Value = serde_json::from_str(&text).unwrap();
    vector["steps"].as_array_mut().unwrap().splice(..0, steps);
    vector["values"]["export"] = newest("export").into();
    vector
}

fn restores(checkpoint: &Path) -> Value {
    let text = fs::read_to_string(checkpoint).unwrap();
    json!({"title": "A checkpoint is restored whole", "rules": ["APR-24"], "steps": [
        {"call": "approval.restore", "params": {"text": text}, "result": {"status": "paused"}},
        {"call": "approval.checkpoint", "params": {"run": "asked"}, "result": {"text": newest("checkpoint")}},
    ]})
}

fn imports(export: &Path) -> Value {
    json!({"title": "An export is imported whole", "rules": ["LAT-52"], "steps": [
        {"write": "in", "text": fs::read_to_string(export).unwrap()},
        {"call": "lattice.import", "params": {"path": "in"}, "result": {"revision": 8}},
        {"call": "lattice.export", "params": {"path": "out"}, "result": {"nodeCount": 2}},
        {"file": "out", "text": newest("export")},
    ]})
}

/// Every version holds the same history, and is written out again in today's format.
fn newest(kind: &str) -> String {
    fs::read_to_string(versions(kind).iter().max().unwrap()).unwrap()
}
