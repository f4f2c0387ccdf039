//! The guard on readings that nobody saw, tools that it does not know, and rival conversations.

use std::fs;

use serde_json::{Value, json};

use crate::claude_code::{Project, receipt_in};
use crate::guard::debt;

tests![
    a_reading_counts_from_the_next_turn,
    an_old_receipt_is_no_way_around_an_unseen_reading,
    a_reading_that_was_not_delivered_never_counts,
    a_tool_that_is_not_known_to_be_read_only_needs_a_lease,
    a_patch_may_not_name_the_guards_own_files,
    one_conversation_never_settles_anothers_write,
    a_renamed_document_is_followed,
    a_renamed_document_does_not_free_the_holder,
    a_worktrees_own_documents_bind_the_work_there,
    a_new_worktree_keeps_the_config,
    damaged_notes_cost_one_reading,
    a_changed_byte_in_the_notes_gives_no_reading_away,
    a_changed_byte_in_a_watch_is_reported,
];

const REFRESH: &str = "mcp__proofrail__lattice_refresh_context";

fn a_reading_counts_from_the_next_turn() {
    let mut project = Project::on_a_leaf();
    fs::write(project.path("SPEC.md"), "Something else.").unwrap();
    project.lattice_in_this_turn("refresh_context", json!({})).unwrap();
    project.before("Write", "c").exits(2).says("refresh-required").says("same turn");
    project.shell("echo x > app.py").exits(2).says("same turn");
    for other in [json!({ "agent_id": "a4d2c8" }), json!({ "session_id": "def456" })] {
        project.event("PostToolBatch", other).exits(0);
        project.before("Write", "c").exits(2).says("same turn");
    }
    project.end_turn();
    project.before("Write", "c").exits(0);
}

fn an_old_receipt_is_no_way_around_an_unseen_reading() {
    let mut project = Project::on_a_leaf();
    let old = project.receipt();
    project.event("PostCompact", json!({ "trigger": "auto" })).exits(0);
    let reading = project.lattice_in_this_turn("refresh_context", json!({})).unwrap();
    assert_eq!(receipt_in(&reading), old);
    project.before("mcp__proofrail__lattice_release", "c").exits(2).says("same turn");
}

fn a_reading_that_was_not_delivered_never_counts() {
    let mishaps = [
        ("PostToolUseFailure", json!({ "tool_name": REFRESH, "tool_use_id": "r" })),
        ("UserPromptSubmit", json!({ "prompt": "Stop that." })),
        ("SessionStart", json!({ "source": "startup", "session_id": "def456" })),
    ];
    let mut project = Project::on_a_leaf();
    for (event, members) in mishaps {
        project.before(REFRESH, "r").exits(0);
        let is_before_the_server = event != "PostToolUseFailure";
        if is_before_the_server {
            project.event(event, members.clone()).exits(0);
        }
        project.call("lattice_refresh_context", json!({})).unwrap();
        if !is_before_the_server {
            project.event(event, members).exits(0);
        }
        project.end_turn();
        project.before("Write", "c").exits(2).says("refresh-required");
    }
    project.receipt();
    project.before("Write", "c").exits(0);
}

fn a_tool_that_is_not_known_to_be_read_only_needs_a_lease() {
    let mut project = Project::new();
    let all = |project: &Project, tools: &str, code| {
        tools.split(' ').for_each(|tool| _ = project.before(tool, "c").exits(code));
    };
    all(&project, "apply_patch create_file write_file run_shell_command WRITE READ", 2);
    all(&project, "mcp__files__Read mcp__crm__lattice_update mcp__proofrail__lattice_wipe", 2);
    all(&project, "Read Grep Glob Agent read grep subagent", 0);
    all(&project, "lattice_status proofrail_lattice_status mcp__proofrail__context_search", 0);
    project.before("mcp__docs__search", "c").exits(2).says("readOnlyTools");
    project.configure("readOnlyTools = ['mcp__docs__search']");
    project.before("mcp__docs__search", "c").exits(0);

    project.take_a_leaf();
    project.before("apply_patch", "c").exits(0);
    project.tool_event("PostToolUse", "apply_patch", "c", json!({})).exits(0);
    assert_eq!(project.debt(), json!({ "call": "c", "tool": "apply_patch", "outcome": "ok" }));
    project.before("create_file", "d").exits(2).says("checkpoint-owed");
}

fn a_patch_may_not_name_the_guards_own_files() {
    let project = Project::on_a_leaf();
    let call = |input| {
        project.tool_event("PreToolUse", "apply_patch", "c", json!({ "tool_input": input }))
    };
    let patch = |file| format!("*** Begin Patch\n*** Add File: {file}\n+proofrail.toml\n");
    call(json!({ "command": patch("../proofrail.toml") })).exits(2).says("Only the person");
    call(json!({ "filePath": "../.proofrail/x", "path": 7 })).exits(2).says("Only the person");
    call(json!({ "command": patch("notes.md") })).exits(0);
}

fn one_conversation_never_settles_anothers_write() {
    for (member, name) in [("session_id", "def456"), ("agent_id", "a4d2c8")] {
        let mut project = Project::on_a_leaf();
        project.before("Write", "c").exits(0);
        let first = project.common.clone();
        project.common[member] = name.into();
        project.event("SessionStart", json!({ "source": "startup" })).exits(0);
        project.receipt();
        // Hosts that number their calls give two conversations the same ids.
        let batch = json!({ "tool_calls": [{ "tool_use_id": "c" }] });
        project.event("PostToolBatch", batch).exits(0);
        for event in ["PermissionDenied", "PostToolUseFailure"] {
            project.tool_event(event, "Write", "c", json!({})).exits(0);
        }
        for event in ["UserPromptSubmit", "Stop", "SubagentStop", "SessionEnd"] {
            project.event(event, json!({})).exits(0);
        }
        assert_eq!(project.debt(), debt("c", "running"));

        project.common = first;
        project.tool_event("PostToolUse", "Write", "c", json!({})).exits(0);
        assert_eq!(project.debt(), debt("c", "ok"));
    }
}

fn a_renamed_document_is_followed() {
    let mut project = Project::on_a_leaf();
    project.change("release", json!({})).unwrap();
    let rename = |project: &Project, old, new| project.run(&["lattice", "rename", old, new]);
    fs::write(project.path("lax.md"), "Anything goes.").unwrap();
    rename(&project, "SPEC.md", "lax.md").exits(2).says("still there");

    fs::rename(project.path("SPEC.md"), project.path("PLAN.md")).unwrap();
    let advice = "`proofrail lattice rename OLD NEW`";
    assert!(project.lattice("refresh_context", json!({})).unwrap_err().contains(advice));
    project.run(&["doctor"]).exits(1).says(advice);
    rename(&project, "OTHER.md", "PLAN.md").exits(2).says("SPEC.md");
    rename(&project, "SPEC.md", "PALN.md").exits(2).says("no regular file");
    rename(&project, "SPEC.md", "../PLAN.md").exits(2).says("not a plain path");
    rename(&project, "SPEC.md", "./PLAN.md").exits(0);

    project.change("checkout", json!({ "node": "n1" })).unwrap();
    fs::write(project.path("PLAN.md"), "Something else.").unwrap();
    project.before("Write", "c").exits(2).says("contract-changed");
    project.run(&["lattice", "verify"]).exits(0);
    let (export, copy) = (project.path("plan.jsonl"), Project::new());
    project.run(&["lattice", "export", export.to_str().unwrap(), "--since", "1"]).exits(0);
    copy.run(&["lattice", "import", export.to_str().unwrap()]).exits(0);
    copy.run(&["lattice", "status"]).says("Documents  PLAN.md\n");
}

fn a_renamed_document_does_not_free_the_holder() {
    let mut project = Project::on_a_leaf();
    project.shell("mv SPEC.md PLAN.md").exits(0);
    project.checkpoint().unwrap();
    assert!(project.lattice("refresh_context", json!({})).unwrap().contains("lattice rename"));
    project.before("Write", "c").exits(2).says("contract is broken").says("lattice rename");
    project.shell("echo x > app.py").exits(2).says("contract is broken");
    let repair = json!({ "tool_input": { "file_path": "../SPEC.md" } });
    project.tool_event("PreToolUse", "Write", "c", repair).exits(0);

    project.run(&["lattice", "rename", "SPEC.md", "PLAN.md"]).exits(0);
    assert_eq!(project.debt(), debt("c", "running"));
    project.tool_event("PermissionDenied", "Write", "c", json!({})).exits(0);
    project.before("Write", "d").exits(2).says("contract-changed");
    project.receipt();
    project.before("Write", "d").exits(0);
}

fn a_worktrees_own_documents_bind_the_work_there() {
    for is_the_folder in [true, false] {
        let mut project = Project::on_a_leaf();
        let worktree = project.add_worktree();
        if is_the_folder {
            project.common["cwd"] = json!(worktree);
        }
        let input = json!({ "tool_input": { "file_path": worktree.join("app.py") } });
        let write = |project: &Project| {
            let ran = project.tool_event("PreToolUse", "Write", "c", input.clone());
            project.tool_event("PermissionDenied", "Write", "c", json!({})).exits(0);
            ran
        };
        write(&project).exits(0);
        for spec in [worktree.join("SPEC.md"), project.path("SPEC.md")] {
            let text = format!("New in {spec:?}.");
            fs::write(spec, &text).unwrap();
            write(&project).exits(2).says("contract-changed");
            assert!(project.lattice("refresh_context", json!({})).unwrap().contains(&text));
            write(&project).exits(0);
        }
        project.change("release", json!({})).unwrap();
        project.shell("echo x > trees/side/app.py").exits(2).says("no-lease").says("app.py");
    }
}

fn a_new_worktree_keeps_the_config() {
    let project = Project::new();
    let worktree = project.add_worktree();
    project.configure("[lattice]\nstrictBash = true");
    crate::support::proofrail(["doctor", "--dir", worktree.to_str().unwrap()])
        .says("every command");
}

fn damaged_notes_cost_one_reading() {
    let mut project = Project::on_a_leaf();
    fs::write(project.path(".proofrail/guard.v2"), r#"{"reader":{"conv"#).unwrap();
    project.before("Write", "c").exits(2).says("refresh-required");
    assert_eq!(project.debt(), Value::Null);
    project.receipt();
    project.before("Write", "c").exits(0);
}

fn change_in(path: &std::path::Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{text}");
    fs::write(path, text.replacen(old, new, 1)).unwrap();
}

fn a_changed_byte_in_the_notes_gives_no_reading_away() {
    let mut project = Project::on_a_leaf();
    project.common["session_id"] = "talk-1".into();
    project.receipt();
    change_in(&project.path(".proofrail/guard.v2"), "talk-1", "talk-9");
    project.common["session_id"] = "talk-9".into();
    project.before("Write", "c").exits(2).says("refresh-required");
    project.receipt();
    project.before("Write", "c").exits(0);
}

fn a_changed_byte_in_a_watch_is_reported() {
    let mut project = Project::on_a_leaf();
    project.common["session_id"] = "talk-1".into();
    project.before("Bash", "c").exits(0);
    fs::write(project.path("app.py"), "x").unwrap();
    let mut files = project.path(".proofrail/watches.v1").read_dir().unwrap();
    let watch = files.find_map(|it| Some(it.unwrap().path()).filter(|it| it.extension().is_some()));
    change_in(&watch.unwrap(), "talk-1", "talk-9");
    project.tool_event("PostToolUse", "Bash", "c", json!({})).exits(2).says("is damaged");
}
