//! Stands in for Claude Code: it runs the settings in docs/hosts.md, on payloads shaped as in that
//! host's hooks reference.

use std::fs;
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{PROOFRAIL, Ran, proofrail, repository};

pub(crate) const SPEC: &str = "Every report ends with SPEC1QZ.\n";

/// The page's code blocks in one language.
pub(crate) fn documented(language: &str) -> Vec<String> {
    let page = fs::read_to_string(repository("docs/hosts.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix(&format!("{language}\n")));
    blocks.map(str::to_owned).collect()
}

pub(crate) fn receipt_in(reading: &str) -> String {
    reading.lines().find_map(|line| line.strip_prefix("Receipt: ")).unwrap().to_owned()
}

pub(crate) struct Project {
    dir: tempfile::TempDir,
    hooks: Value,
    server: Child,
    replies: BufReader<ChildStdout>,
    /// The members that every payload has.
    pub common: Value,
    /// Where commands are looked for.
    pub search_path: PathBuf,
}

impl Project {
    pub(crate) fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("SPEC.md"), SPEC).unwrap();
        fs::create_dir(dir.path().join("src")).unwrap();
        let [servers, mut settings] =
            [0, 1].map(|block| serde_json::from_str::<Value>(&documented("json")[block]).unwrap());
        let (entry, search_path) =
            (&servers["mcpServers"]["proofrail"], Path::new(PROOFRAIL).with_file_name(""));
        let mut server = command(entry["command"].as_str().unwrap(), dir.path(), &search_path)
            .args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let common = json!({
            "session_id": "abc123", "transcript_path": "transcript.jsonl",
            "cwd": dir.path().join("src"), "permission_mode": "default",
        });
        let hooks = settings["hooks"].take();
        let mut project = Self { dir, hooks, server, replies, common, search_path };
        let client = json!({ "name": "test", "version": "0" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        project.request("initialize", hello);
        project.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        project
    }

    /// With a plan whose leaf `n1` is checked out.
    pub(crate) fn on_a_leaf() -> Self {
        let mut project = Self::new();
        project.take_a_leaf();
        project
    }

    pub(crate) fn take_a_leaf(&mut self) {
        let plan =
            json!({ "title": "Job", "objective": "Do it", "paths": ["SPEC.md"], "steps": 1 });
        self.lattice("open", plan).unwrap();
        self.change("add", json!({ "title": "Part", "acceptance": "Done" })).unwrap();
        self.change("checkout", json!({ "node": "n1" })).unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub(crate) fn configure(&self, text: impl AsRef<[u8]>) {
        fs::write(self.path("proofrail.toml"), text).unwrap();
    }

    pub(crate) fn send(&mut self, line: &str) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The whole reply.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.send(&request.to_string());
        let mut replies = (&mut self.replies).lines().map(|line| line.unwrap().parse::<Value>());
        replies.find(|reply| reply.as_ref().unwrap()["id"] == 1).unwrap().unwrap()
    }

    /// The text of a result or of an error result, with no hook around the call.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let reply = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let text = reply["result"]["content"][0]["text"].as_str().unwrap().to_owned();
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    /// A model turn with this one call.
    pub(crate) fn lattice(&mut self, verb: &str, arguments: Value) -> Result<String, String> {
        let result = self.lattice_in_this_turn(verb, arguments);
        self.end_turn();
        result
    }

    pub(crate) fn lattice_in_this_turn(
        &mut self,
        verb: &str,
        arguments: Value,
    ) -> Result<String, String> {
        let tool = format!("mcp__proofrail__lattice_{verb}");
        self.before(&tool, "toolu_00").exits(0);
        let result = self.call(&format!("lattice_{verb}"), arguments);
        let event = if result.is_ok() { "PostToolUse" } else { "PostToolUseFailure" };
        self.tool_event(event, &tool, "toolu_00", json!({})).exits(0);
        result
    }

    pub(crate) fn end_turn(&self) {
        self.event("PostToolBatch", json!({ "tool_calls": [] })).exits(0);
    }

    /// Runs a command at the top of the workspace, and gives what the hook said after it.
    pub(crate) fn shell(&self, line: &str) -> Ran {
        let input = json!({ "tool_input": { "command": line } });
        self.tool_event("PreToolUse", "Bash", "sh", input.clone()).exits(0);
        Ran::of(Command::new("sh").args(["-c", line]).current_dir(self.dir.path())).exits(0);
        self.tool_event("PostToolUse", "Bash", "sh", input)
    }

    /// Lays out an ignored, linked worktree as gitrepository-layout(5) describes one.
    pub(crate) fn add_worktree(&self) -> PathBuf {
        let (worktree, own) = (self.path("trees/side"), self.path(".git/worktrees/side"));
        [&worktree, &own].into_iter().try_for_each(fs::create_dir_all).unwrap();
        let files = [
            (self.path(".gitignore"), "trees/\n".to_owned()),
            (own.join("commondir"), "../..\n".to_owned()),
            (own.join("gitdir"), format!("{}/.git\n", worktree.display())),
            (worktree.join(".git"), format!("gitdir: {}\n", own.display())),
            (worktree.join("SPEC.md"), SPEC.to_owned()),
        ];
        files.into_iter().try_for_each(|(path, text)| fs::write(path, text)).unwrap();
        worktree
    }

    pub(crate) fn receipt(&mut self) -> String {
        receipt_in(&self.lattice("refresh_context", json!({})).unwrap())
    }

    pub(crate) fn change(&mut self, verb: &str, mut arguments: Value) -> Result<String, String> {
        arguments["receipt"] = self.receipt().into();
        self.lattice(verb, arguments)
    }

    pub(crate) fn checkpoint(&mut self) -> Result<String, String> {
        self.change("checkpoint", json!({ "summary": "Wrote", "refs": [], "complete": false }))
    }

    pub(crate) fn before(&self, tool: &str, call: &str) -> Ran {
        self.tool_event("PreToolUse", tool, call, json!({}))
    }

    pub(crate) fn tool_event(&self, event: &str, tool: &str, call: &str, more: Value) -> Ran {
        let input = json!({ "file_path": self.path("src/main.rs"), "content": "fn main() {}" });
        let members = json!({ "tool_name": tool, "tool_input": input, "tool_use_id": call });
        self.event(event, merged(members, &more))
    }

    pub(crate) fn event(&self, event: &str, members: Value) -> Ran {
        let payload = merged(merged(json!({ "hook_event_name": event }), &self.common), &members);
        self.hook(event, payload.to_string().as_bytes())
    }

    /// Runs the event's hook. One that the settings leave out gets the plain command.
    pub(crate) fn hook(&self, event: &str, payload: &[u8]) -> Ran {
        let is_left_out = ["Stop", "PreCompact", "Notification"].contains(&event);
        let line = self.hooks[event][0]["hooks"][0]["command"].as_str();
        let line = line.or(is_left_out.then_some("proofrail guard")).unwrap();
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(payload).and_then(|()| input.rewind()).unwrap();
        let mut shell = command("/bin/sh", self.dir.path(), &self.search_path);
        let ran = Ran::of(shell.args(["-c", line]).stdin(input));
        assert_eq!(ran.stdout, "", "the host would take it for a decision, or for context");
        ran
    }

    pub(crate) fn run(&self, words: &[&str]) -> Ran {
        proofrail(words.iter().chain(&["--dir", self.dir.path().to_str().unwrap()]))
    }

    pub(crate) fn debt(&self) -> Value {
        self.run(&["lattice", "status", "--format", "json"]).json()["lease"]["debt"].take()
    }

    /// Ends the server's input, and gives its exit status.
    pub(crate) fn close(&mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

/// It starts in a subfolder, as after the agent's `cd`.
fn command(program: &str, project: &Path, search_path: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", search_path).env("CLAUDE_PROJECT_DIR", project);
    command.current_dir(project.join("src"));
    command
}

fn merged(mut object: Value, more: &Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}
