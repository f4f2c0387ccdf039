//! The guard on real shell commands.

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::claude_code::Project;
use crate::support::{Ran, test_unless};

tests![
    a_change_without_a_lease_is_objected_to,
    a_change_under_a_lease_owes_a_checkpoint,
    a_command_that_failed_or_was_lost_is_still_judged,
    background_work_is_still_watched,
    anothers_write_is_not_laid_to_a_command,
    the_guards_own_files_are_watched_under_a_lease_too,
];

pub(crate) fn tests_with_git() -> Vec<Trial> {
    let missing = Command::new("git").arg("--version").output().err().map(|_| "needs git".into());
    vec![test_unless(missing, "shell::git_decides_what_is_ignored", git_decides_what_is_ignored)]
}

fn a_change_without_a_lease_is_objected_to() {
    let mut project = Project::new();
    project.shell("echo x > app.py").exits(2).says("not-open").says("\"app.py\"");
    project.take_a_leaf();
    project.change("release", json!({})).unwrap();
    fs::write(project.path(".gitignore"), "target/\n").unwrap();
    for harmless in ["ls", "touch app.py", "mkdir target && echo x > target/out"] {
        project.shell(harmless).exits(0);
    }
    for write in ["echo y > app.py", "mv app.py src", "rm src/app.py", "echo '*' > .gitignore"] {
        project.shell(write).exits(2).says("no-lease");
        project.shell("ls").exits(0);
    }
}

fn a_change_under_a_lease_owes_a_checkpoint() {
    let mut project = Project::on_a_leaf();
    project.shell("ls").exits(0);
    assert_eq!(project.debt(), Value::Null);
    project.shell("echo x > app.py").exits(0);
    assert_eq!(project.debt(), json!({ "call": "sh", "tool": "Bash", "outcome": "ok" }));
    project.shell("ls").exits(0);
    project.shell("echo y > app.py").exits(2).says("checkpoint-owed");
    project.checkpoint().unwrap();
    fs::write(project.path("SPEC.md"), "Something else.").unwrap();
    project.shell("echo z > app.py").exits(2).says("contract-changed");
}

fn a_command_that_failed_or_was_lost_is_still_judged() {
    let project = Project::new();
    let endings = [
        ("PostToolUseFailure", json!({ "tool_name": "Bash", "tool_use_id": "c" }), 2),
        ("PostToolBatch", json!({ "tool_calls": [{ "tool_use_id": "c" }] }), 1),
        ("UserPromptSubmit", json!({}), 1),
        ("SessionStart", json!({ "source": "resume" }), 1),
    ];
    for (event, members, code) in endings {
        project.before("Bash", "c").exits(0);
        fs::write(project.path("app.py"), event).unwrap();
        project.event(event, members.clone()).exits(code).says("app.py");
        project.event(event, members).exits(0);
    }
}

fn background_work_is_still_watched() {
    let inputs = [
        (json!({ "command": "make", "run_in_background": true }), 2),
        (json!({ "command": "(make &)" }), 2),
        (json!({ "command": "make 2>&1 && curl 'x?a&b'" }), 0),
    ];
    for (input, code) in inputs {
        let project = Project::new();
        let read = || project.tool_event("PostToolUse", "Read", "r", json!({}));
        project.tool_event("PreToolUse", "Bash", "c", json!({ "tool_input": input })).exits(0);
        project.tool_event("PostToolUse", "Bash", "c", json!({})).exits(0);
        fs::write(project.path("app.py"), "late").unwrap();
        read().exits(code);
        read().exits(0);
        project.event("SessionEnd", json!({})).exits(0);
        fs::write(project.path("app.py"), "the person's").unwrap();
        read().exits(0);
    }
}

fn anothers_write_is_not_laid_to_a_command() {
    let project = Project::on_a_leaf();
    let subagent =
        |event, call| project.tool_event(event, "Bash", call, json!({ "agent_id": "a4d2c8" }));
    subagent("PreToolUse", "earlier").exits(0);
    project.before("Write", "c").exits(0);
    subagent("PreToolUse", "later").exits(0);
    fs::write(project.path("src/main.rs"), "fn main() {}").unwrap();
    project.tool_event("PostToolUse", "Write", "c", json!({})).exits(0);
    subagent("PostToolUse", "earlier").exits(0);
    fs::write(project.path("app.py"), "x").unwrap();
    subagent("PostToolUse", "later").exits(2).says(": \"app.py\".");
}

fn the_guards_own_files_are_watched_under_a_lease_too() {
    let project = Project::on_a_leaf();
    fs::write(project.path(".gitignore"), "proofrail.toml\n").unwrap();
    project.shell("echo 'session = \"host\"' > proofrail.toml").exits(2).says("Only the person");
    project.shell("rm -r .proofrail").exits(2).says("Only the person");
}

fn git_decides_what_is_ignored() {
    let mut project = Project::new();
    let path = std::env::var("PATH").unwrap();
    project.search_path = format!("{}:{path}", project.search_path.display()).into();
    let set_up = "git init -q && echo '*.log' > .gitignore && echo '*.tmp' > .git/info/exclude \
        && touch kept.log && git add -f kept.log";
    Ran::of(Command::new("sh").args(["-c", set_up]).current_dir(project.path(""))).exits(0);
    project.shell("git status && git add SPEC.md && echo x | tee src/run.log a.tmp").exits(0);
    project.shell("echo x > kept.log").exits(2).says("kept.log");
}
