//! `proofrail run` and the grading of its folders, as a user meets them, on scripted models.

mod arms;
mod plans;
mod provider;
mod resuming;
mod sealing;
mod subjects;
mod verdicts;
mod wires;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::support::model::{Model, calls, says, turn};
use crate::support::{PROOFRAIL, Ran};
use axum::response::Response;
use serde_json::{Value, json};

const KEY: &str = "sk-planted/key-5521";
const PLAIN: &str = "[[arm]]\nname = 'plain'\n";
/// Half a mark for each of the lines `a` and `b` in `out`.
const RUBRIC: &str = "case $(grep -scx '[ab]' out) in 2) echo 1;; 1) echo 0.5;; *) echo 0;; esac\n";
const SOLUTIONS: &str = r#"solution = [
    { kind = "right", files = { out = "a\nb\n" } },
    { kind = "wrong", files = { out = "a\n" } },
    { kind = "fake", files = { out = "done\n" } },
]"#;

/// A folder with a plan, in which the commands are run.
struct Lab(tempfile::TempDir);

fn task(name: &str, more: &str) -> String {
    format!(
        "[[task]]\nname = '{name}'\nprompt = 'Do {name}.'\nrubric = 'sh {{plan}}/rubric.sh'\n{SOLUTIONS}\n{more}\n"
    )
}

fn writes(content: &str) -> Response {
    calls("write", json!({ "path": "out", "content": content }))
}

/// Full marks in two requests.
fn solves(request: &Value, _: usize) -> Response {
    if turn(request) == 0 { writes("a\nb\n") } else { says("Done.") }
}

impl Lab {
    /// `top` comes before the question, and `rest` after its baseline.
    fn new(top: &str, rest: &str) -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        lab.write("plan.toml", &format!("{top}\n[question]\nbaseline = 'plain'\n{rest}"));
        lab.write("rubric.sh", RUBRIC);
        lab
    }

    /// One run of the reference agent.
    fn single(top: &str) -> Self {
        Self::new(top, &format!("{PLAIN}{}", task("t", "")))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old));
        self.write(name, &self.read(name).replacen(old, new, 1));
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(PROOFRAIL);
        command.args(line.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        // What a killed harness leaves behind then goes with this folder.
        for name in proofrail_wires::key_variables() {
            command.env(name, KEY);
        }
        command.env_remove("OPENAI_BASE_URL").env("TMPDIR", self.0.path());
        command
    }

    fn proofrail(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }

    fn run_line(model: &Model, more: &str) -> String {
        format!("run plan.toml --model m --model-url {} {more}", model.url)
    }

    fn run(&self, model: &Model) -> Ran {
        self.proofrail(&Self::run_line(model, "--out out"))
    }

    fn graded(&self, paths: &str) -> Value {
        self.proofrail(&format!("grade --format json {paths}")).json()
    }

    fn record(&self, id: &str) -> Value {
        serde_json::from_str(&self.read(&format!("out/runs/{id}.json"))).unwrap()
    }

    fn stored(&self) -> usize {
        fs::read_dir(self.path("out/runs")).map_or(0, Iterator::count)
    }
}
