//! `proofrail agent --acp`: with the official Python client, and through cancels and kills.

mod client;

use std::io::Read;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use libtest_mimic::Trial;
use serde_json::json;

use self::client::{Editor, TRANSFER, World};
use crate::support::model::texts;
use crate::support::{
    PROOFRAIL, Ran, eventually, has_ended, missing_python, python, repository, test_unless,
};

const PAY: (&str, &str) = (TRANSFER, "{}");
const HANG: (&str, &str) = (TRANSFER, r#"{"ref":"hang"}"#);
const SLEEP: (&str, &str) = ("bash", r#"{"command":"echo $$ >> pid; exec sleep 600"}"#);
const NOT_RUN: &str = "did not run";

pub(crate) fn official_client() -> Trial {
    let official = || {
        let (world, script) = (World::new(), repository("cli/tests/hosts/acp/official_client.py"));
        let mut command = Command::new(python());
        command.args([&script, PROOFRAIL, &world.model.url]).arg(world.dir.path());
        Ran::of(&mut command).exits(0).says("passed");
        world.model_was_told(&["Sent 5 to Ann", NOT_RUN]);
    };
    test_unless(missing_python(&["acp", "mcp"]), "acp::official_client", official)
}

tests![
    each_gated_call_is_asked_and_runs_exactly_as_shown,
    only_an_offered_option_for_the_open_question_approves,
    always_covers_one_tool_or_command_in_one_session,
    cancel_at_a_question,
    cancel_while_a_tool_runs,
    cancel_while_the_model_is_asked,
    cancel_closes_the_connection_to_the_model,
    a_question_dies_with_the_process,
    a_kill_in_mid_act_leaves_it_unknown,
    a_second_process_does_not_act,
    a_lattice_hears_of_what_a_killed_command_wrote,
    a_server_that_dies_leaves_the_call_unknown_and_is_started_again,
    a_pause_from_the_terminal_is_closed,
    under_a_lattice_a_servers_tool_needs_a_lease,
    folded_history_is_replayed,
    bad_requests_and_provider_errors_are_errors,
    the_end_of_input_stops_a_command,
];

fn each_gated_call_is_asked_and_runs_exactly_as_shown() {
    let (world, exact) = (World::new(), r#"{"to": 9007199254740993,"eur":10.50}"#);
    let mut editor = world.start();
    let write = ("write", r#"{"path":"a","content":"A"}"#);
    editor.prompt_calls(&[(TRANSFER, exact), PAY, write, (TRANSFER, "{\n\"a\":1}")]);
    let first = editor.choose("allow_once");
    assert!(editor.lines.last().unwrap().contains(&format!(r#""rawInput":{exact}"#)));
    for kind in ["reject_once", "allow_once", "allow_once"] {
        editor.choose(kind);
    }
    editor.ends("end_turn");
    assert!(world.file("mcp.log").contains(&format!(r#""name":"transfer","arguments":{exact}"#)));
    assert_eq!((world.acts(), world.file("a").as_str()), (2, "A"));
    world.model_was_told(&["RECEIPT7", NOT_RUN, "Wrote", "RECEIPT7"]);
    assert_eq!(texts(&world.model.requests()[1])[3], "RECEIPT7", "the server has no key");
    assert_eq!(
        editor.updates("tool_call", "/toolCallId")[0],
        first["params"]["toolCall"]["toolCallId"]
    );
    assert_eq!(
        editor.updates("tool_call_update", "/status")[..3],
        ["in_progress", "completed", "failed"]
    );
    assert_eq!(editor.updates("agent_message_chunk", "/content/text"), ["Done."]);
}

fn under_a_lattice_a_servers_tool_needs_a_lease() {
    let world = World::new();
    std::fs::write(world.dir.path().join("SPEC.md"), "Be brief.").unwrap();
    let open = r#"{"title":"T","objective":"O","paths":["SPEC.md"],"steps":1}"#;
    let open = proofrail_core::lattice::params::from_json(open).unwrap();
    proofrail_core::Workspace::new(world.dir.path()).lattice().open("other", &open).unwrap();
    let mut editor = world.start();
    editor.prompt_calls(&[PAY]);
    editor.choose("allow_once");
    editor.ends("end_turn");
    assert_eq!(world.acts(), 0);
    world.model_was_told(&["no-lease"]);
}

fn only_an_offered_option_for_the_open_question_approves() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[PAY, PAY, PAY]);
    let spent = editor.choose("reject_once")["id"].clone();
    let open = editor.question()["id"].clone();
    for id in [spent, json!(999), json!(open.to_string()), json!(null)] {
        editor.reply(&id, "allow_once");
    }
    assert_eq!(editor.call("_editor/unknown", json!({}))["error"]["code"], -32601);
    editor.prompt("A second prompt.");
    assert_eq!(editor.next()["error"]["code"], -32600);
    editor.reply(&open, "yes");
    let id = editor.question()["id"].clone();
    editor.write(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32603, "message": "" } }));
    editor.ends("end_turn");
    assert_eq!(world.acts(), 0);
    world.model_was_told(&[NOT_RUN; 3]);
}

fn always_covers_one_tool_or_command_in_one_session() {
    let world = World::new();
    let mut editor = world.start();
    let (a, b) = (("bash", r#"{"command":"echo a >>f"}"#), ("bash", r#"{"command":"echo b >>f"}"#));
    editor.prompt_calls(&[PAY, (TRANSFER, r#"{"a":1}"#), ("mcp__stage__refund", "{}"), a, a, b]);
    for kind in ["allow_always", "reject_once", "allow_always", "reject_once"] {
        assert!(editor.choose(kind).to_string().contains("for this session"));
    }
    editor.ends("end_turn");
    editor.prompt_calls(&[PAY]);
    editor.ends("end_turn");
    assert_eq!((world.acts(), world.file("f").as_str()), (3, "a\na\n"));
    editor.new_session(&world);
    editor.prompt_calls(&[PAY]);
    editor.question();
}

fn cancel_at_a_question() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[PAY, PAY, PAY]);
    editor.choose("allow_once");
    let id = editor.question()["id"].clone();
    editor.cancel();
    editor.reply(&id, "allow_always");
    editor.ends("cancelled");
    assert_eq!(world.model.requests().len(), 1);
    editor.chat("Go on.");
    world.model_was_told(&["RECEIPT", NOT_RUN, NOT_RUN]);

    editor.prompt_calls(&[PAY]);
    let id = editor.question()["id"].clone();
    let result = json!({ "outcome": { "outcome": "cancelled" } });
    editor.write(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    editor.ends("cancelled");
    assert_eq!(world.acts(), 1);
}

fn cancel_while_a_tool_runs() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[HANG, PAY]);
    editor.choose("allow_always");
    world.wait_for_acts(1);
    editor.cancel();
    editor.ends("cancelled");
    eventually(|| world.file("mcp.log").contains("notifications/cancelled"));

    editor.prompt_calls(&[SLEEP, PAY]);
    editor.choose("allow_once");
    eventually(|| world.file("pid").ends_with('\n'));
    editor.cancel();
    editor.ends("cancelled");
    eventually(|| has_ended(world.file("pid").trim()));
    editor.chat("Go on.");
    world.model_was_told(&["unknown", NOT_RUN, "unknown", NOT_RUN]);
    assert_eq!(world.acts(), 1);
}

fn cancel_while_the_model_is_asked() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt("hold");
    eventually(|| world.model.requests().len() == 1);
    let held = editor.session.clone();
    editor.new_session(&world);
    editor.cancel();
    editor.chat("Another session is not held up, and a cancel between turns does nothing.");
    editor.session = held;
    editor.cancel();
    editor.prompt("Sent before the cancelled prompt has ended.");
    editor.ends("cancelled");
    editor.ends("end_turn");
    assert!(world.model.requests()[2].to_string().contains("The user cancelled"));
    assert_eq!(editor.updates("agent_message_chunk", "/content/text"), ["Done.", "Done."]);
}

fn cancel_closes_the_connection_to_the_model() {
    let (mut world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.model.url = format!("http://{}/v1", listener.local_addr().unwrap());
    let mut editor = world.start();
    editor.prompt("Hello.");
    let (mut connection, _) = listener.accept().unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection.read_exact(&mut [0]).unwrap();
    editor.cancel();
    editor.ends("cancelled");
    connection.read_to_end(&mut Vec::new()).unwrap();
}

fn a_question_dies_with_the_process() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[PAY, PAY]);
    editor.choose("allow_once");
    let id = editor.question()["id"].clone();
    let shown = editor.updates("tool_call", "/toolCallId");
    let mut editor = world.load(&editor.kill(), world.setup());
    assert_eq!(editor.updates("tool_call", "/toolCallId"), shown);
    assert_eq!(editor.updates("tool_call_update", "/status"), ["completed"]);
    editor.reply(&id, "allow_once");
    editor.chat("Go on.");
    assert_eq!(editor.updates("tool_call_update", "/status"), ["completed", "failed"]);
    world.model_was_told(&["RECEIPT", NOT_RUN]);
    assert_eq!((world.acts(), world.model.requests().len()), (1, 2));
}

fn a_kill_in_mid_act_leaves_it_unknown() {
    for next in ["the same server", "no server", "the terminal"] {
        let world = World::new();
        let mut editor = world.start();
        editor.prompt_calls(&[HANG, PAY]);
        editor.choose("allow_always");
        world.wait_for_acts(1);
        let session = editor.kill();
        match next {
            "the same server" => world.load(&session, world.setup()).chat("Go on."),
            "no server" => world.load(&session, json!({ "cwd": world.dir.path() })).chat("Go on."),
            _ => {
                let mut terminal = world.command();
                terminal.args(["--session", &session]).current_dir(&world.dir).stdin(Stdio::null());
                Ran::of(&mut terminal).exits(0);
            }
        }
        world.model_was_told(&["unknown", NOT_RUN]);
        assert_eq!(world.acts(), 1, "{next}");
    }
}

fn a_second_process_does_not_act() {
    let world = World::new();
    let mut first = world.start();
    first.prompt_calls(&[SLEEP]);
    first.choose("allow_once");
    eventually(|| world.file("pid").ends_with('\n'));
    let mut second = world.load(&first.session, world.setup());
    second.prompt("Go on.");
    assert!(second.next()["error"]["message"].as_str().unwrap().contains("another process"));
    first.kill();
    eventually(|| has_ended(world.file("pid").trim()));
    second.chat("Go on.");
    world.model_was_told(&["unknown"]);
    assert_eq!(world.file("pid").lines().count(), 1);
}

fn a_lattice_hears_of_what_a_killed_command_wrote() {
    let world = World::new();
    std::fs::write(world.dir.path().join("SPEC.md"), "Write nothing.").unwrap();
    let plan = json!({ "title": "Job", "objective": "Do it", "paths": ["SPEC.md"], "steps": 1 });
    let mut workspace = proofrail_core::Workspace::new(world.dir.path());
    workspace.lattice().open("planner", &serde_json::from_value(plan).unwrap()).unwrap();
    let mut editor = world.start();
    editor.prompt_calls(&[PAY, SLEEP]);
    editor.choose("allow_once");
    editor.choose("allow_once");
    eventually(|| world.file("pid").ends_with('\n'));
    world.load(&editor.kill(), world.setup()).chat("Go on.");
    world.model_was_told(&[NOT_RUN, "did not allow it to write"]);
    assert_eq!(world.acts(), 0);
}

fn a_server_that_dies_leaves_the_call_unknown_and_is_started_again() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[(TRANSFER, r#"{"ref":"crash"}"#), PAY]);
    editor.choose("allow_always");
    editor.ends("end_turn");
    world.model_was_told(&["unknown", "RECEIPT"]);
    assert_eq!(world.acts(), 2);
}

fn a_pause_from_the_terminal_is_closed() {
    let world = World::new();
    let input = world.dir.path().join("input");
    std::fs::write(&input, format!("{}\n", json!([SLEEP]))).unwrap();
    let input = std::fs::File::open(input).unwrap();
    Ran::of(world.command().current_dir(&world.dir).stdin(input)).says("asks to run bash");
    let mut editor = world.load("main", world.setup());
    editor.chat("Go on.");
    world.model_was_told(&["not-run"]);
    editor.prompt_calls(&[PAY]);
    editor.choose("allow_once");
    editor.ends("end_turn");
    assert_eq!((world.acts(), world.file("pid").as_str()), (1, ""));
}

fn folded_history_is_replayed() {
    let world = World::new();
    let mut editor = world.start();
    let long = |word: &str| format!("{word} ").repeat(20_000);
    let messages = ["First.".to_owned(), long("early"), long("later"), "Last.".to_owned()];
    messages.iter().for_each(|text| editor.chat(text));
    editor.chat("/compact");
    editor.chat("Go on.");
    assert!(!world.model.requests().pop().unwrap().to_string().contains(&messages[1]));
    assert!(editor.updates("user_message_chunk", "/content/text").is_empty());
    let editor = world.load(&editor.kill(), world.setup());
    assert_eq!(editor.updates("user_message_chunk", "/content/text")[..4], messages);
    assert_eq!(editor.updates("agent_message_chunk", "/content/text"), ["Done."; 5]);
}

fn bad_requests_and_provider_errors_are_errors() {
    let world = World::new();
    let mut editor = Editor::spawn(&world);
    let cwd = world.dir.path();
    let absent = json!([{ "name": "bank", "command": cwd.join("absent") }]);
    let http = json!([{ "name": "bank", "type": "http" }]);
    let image = json!([{ "type": "image", "data": "", "mimeType": "image/png" }]);
    for (method, params, code, cause) in [
        ("session/new", json!({}), -32602, "cwd"),
        ("session/new", json!({ "cwd": "here" }), -32602, "absolute"),
        ("session/new", json!({ "cwd": cwd.join("absent") }), -32602, "absent"),
        ("session/new", json!({ "cwd": cwd, "mcpServers": absent }), -32603, "bank"),
        ("session/new", json!({ "cwd": cwd, "mcpServers": http }), -32603, "stdio"),
        ("session/prompt", json!({ "sessionId": "s", "prompt": [] }), -32002, "not open"),
        ("session/prompt", json!({ "sessionId": "s", "prompt": image }), -32602, "image"),
        ("session/load", json!({ "cwd": cwd, "sessionId": "s" }), -32002, "no session"),
    ] {
        let error = &editor.call(method, params)["error"];
        assert!(error["code"] == code && error.to_string().contains(cause), "{cause}: {error}");
    }
    assert_eq!(cwd.read_dir().unwrap().count(), 0);
    for (line, code) in [("not JSON", -32700), ("[]", -32600), (r#"{"method":1}"#, -32600)] {
        editor.write(line);
        assert_eq!(editor.next()["error"]["code"], code);
    }
    editor.new_session(&world);
    editor.prompt("fail");
    let error = &editor.next()["error"];
    assert!(error["code"] == -32603 && error.to_string().contains("The key is wrong."), "{error}");
    editor.chat("Go on.");
}

fn the_end_of_input_stops_a_command() {
    let world = World::new();
    let mut editor = world.start();
    editor.prompt_calls(&[SLEEP]);
    editor.choose("allow_once");
    eventually(|| world.file("pid").ends_with('\n'));
    editor.child.stdin.take();
    editor.ends("cancelled");
    assert!(editor.child.wait().unwrap().success());
    eventually(|| has_ended(world.file("pid").trim()));
}
