//! A workspace with a scripted model, and an editor that a test steps by hand.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::model::{self, Model};
use crate::support::{PROOFRAIL, eventually, repository};

pub(super) const TRANSFER: &str = "mcp__stage__transfer";

pub(super) struct World {
    pub dir: tempfile::TempDir,
    pub model: Model,
    /// Dropping it frees the requests that the model holds open.
    _release: mpsc::Sender<()>,
}

impl World {
    /// The model does what the user's message says: "hold", "fail", or a JSON list of calls, each
    /// a name and the text of its arguments. To anything else it says "Done.".
    pub(super) fn new() -> Self {
        let (_release, held) = mpsc::channel();
        let held = Arc::new(Mutex::new(held));
        let model = Model::new(move |request, _| {
            let last = *model::texts(request).last().unwrap();
            let call = |(index, (name, arguments)): (usize, (String, String))| {
                let function = json!({ "name": name, "arguments": arguments });
                json!({ "id": format!("c{index}"), "type": "function", "function": function })
            };
            match (last, serde_json::from_str::<Vec<_>>(last)) {
                ("fail", _) => model::fails(401, r#"{"error":{"message":"The key is wrong."}}"#),
                ("hold", _) => {
                    let _ = held.lock().unwrap().recv();
                    model::says("Too late.")
                }
                (_, Ok(calls)) => {
                    let calls: Value = calls.into_iter().enumerate().map(call).collect();
                    model::message(json!({ "tool_calls": calls }))
                }
                _ => model::says("Done."),
            }
        });
        Self { dir: tempfile::tempdir().unwrap(), model, _release }
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(PROOFRAIL);
        command.args(["agent", "--model", "mock", "--mode", "quality"]).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("OPENAI_API_KEY", "dummy");
        command.env("OPENAI_BASE_URL", &self.model.url);
        command
    }

    pub(super) fn setup(&self) -> Value {
        let script = repository("cli/tests/hosts/acp/server.sh");
        let env = json!([{ "name": "BANK", "value": "7" }]);
        let server = json!({ "name": "stage", "command": "bash", "args": [script], "env": env });
        json!({ "cwd": self.dir.path(), "mcpServers": [server] })
    }

    /// A process with one new session.
    pub(super) fn start(&self) -> Editor {
        let mut editor = Editor::spawn(self);
        editor.new_session(self);
        editor
    }

    /// Another process, which has loaded the session.
    pub(super) fn load(&self, session: &str, mut setup: Value) -> Editor {
        let mut editor = Editor::spawn(self);
        (setup["sessionId"], editor.session) = (session.into(), session.to_owned());
        assert_eq!(editor.call("session/load", setup)["result"], json!({}));
        editor
    }

    pub(super) fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.path().join(name)).unwrap_or_default()
    }

    /// How many calls have reached the MCP server.
    pub(super) fn acts(&self) -> usize {
        self.file("mcp.log").matches("tools/call").count()
    }

    pub(super) fn wait_for_acts(&self, count: usize) {
        eventually(|| self.acts() == count);
    }

    /// Requires that the model's latest request had one result for each of `parts`, holding it.
    #[track_caller]
    pub(super) fn model_was_told(&self, parts: &[&str]) {
        let request = self.model.requests().pop().unwrap();
        let messages = request["messages"].as_array().unwrap().iter();
        let results: Vec<_> = messages.filter(|message| message["role"] == "tool").collect();
        assert_eq!(results.len(), parts.len(), "{results:?}");
        for (result, part) in results.iter().zip(parts) {
            assert!(result["content"].as_str().unwrap().contains(part), "{part}: {result}");
        }
    }
}

/// Dropping it kills the agent.
pub(super) struct Editor {
    pub child: Child,
    pub session: String,
    /// Each line that was read.
    pub lines: Vec<String>,
    output: Receiver<String>,
}

impl Editor {
    pub(super) fn spawn(world: &World) -> Self {
        let mut command = world.command();
        let command = command.arg("--acp").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (stdout, (sender, output)) = (child.stdout.take().unwrap(), mpsc::channel());
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        let mut editor = Self { child, session: String::new(), lines: Vec::new(), output };
        let hello = editor.call("initialize", json!({ "protocolVersion": 1 }));
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    pub(super) fn new_session(&mut self, world: &World) {
        let reply = self.call("session/new", world.setup());
        self.session = reply["result"]["sessionId"].as_str().unwrap().to_owned();
    }

    pub(super) fn write(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The next message that is no notification.
    pub(super) fn next(&mut self) -> Value {
        loop {
            let line = self.output.recv_timeout(Duration::from_secs(60)).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            self.lines.push(line);
            if message.get("id").is_some() {
                return message;
            }
        }
    }

    pub(super) fn call(&mut self, method: &str, params: Value) -> Value {
        self.write(json!({ "jsonrpc": "2.0", "id": 0, "method": method, "params": params }));
        self.next()
    }

    pub(super) fn prompt(&mut self, text: &str) {
        let prompt = json!([{ "type": "text", "text": text }]);
        let params = json!({ "sessionId": self.session, "prompt": prompt });
        self.write(
            json!({ "jsonrpc": "2.0", "id": "p", "method": "session/prompt", "params": params }),
        );
    }

    /// Has the model make these calls in one turn.
    pub(super) fn prompt_calls(&mut self, calls: &[(&str, &str)]) {
        self.prompt(&json!(calls).to_string());
    }

    /// A whole turn in which nothing may be asked.
    #[track_caller]
    pub(super) fn chat(&mut self, text: &str) {
        self.prompt(text);
        self.ends("end_turn");
    }

    #[track_caller]
    pub(super) fn question(&mut self) -> Value {
        let question = self.next();
        assert_eq!(question["method"], "session/request_permission", "{question}");
        question
    }

    pub(super) fn reply(&mut self, id: &Value, option: &str) {
        let result = json!({ "outcome": { "outcome": "selected", "optionId": option } });
        self.write(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }

    /// Answers the next question with its option of this kind.
    #[track_caller]
    pub(super) fn choose(&mut self, kind: &str) -> Value {
        let question = self.question();
        let mut options = question["params"]["options"].as_array().unwrap().iter();
        let option = options.find(|option| option["kind"] == kind).unwrap();
        self.reply(&question["id"], option["optionId"].as_str().unwrap());
        question
    }

    pub(super) fn cancel(&mut self) {
        let params = json!({ "sessionId": self.session });
        self.write(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": params }));
    }

    #[track_caller]
    pub(super) fn ends(&mut self, reason: &str) {
        let reply = self.next();
        assert_eq!(reply["result"]["stopReason"], reason, "{reply}");
    }

    /// One member of each update of a kind so far.
    pub(super) fn updates(&self, kind: &str, pointer: &str) -> Vec<Value> {
        let messages = self.lines.iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let updates = messages.map(|message| message["params"]["update"].clone());
        let of_kind = updates.filter(|update| update["sessionUpdate"] == kind);
        of_kind.map(|update| update.pointer(pointer).unwrap().clone()).collect()
    }

    /// Kills the agent, and gives its session's id.
    pub(super) fn kill(self) -> String {
        self.session.clone()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
