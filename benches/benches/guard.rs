//! The whole `proofrail guard` process on a lattice of 100,000 nodes, against the least that a
//! durable hook could cost. It times the `proofrail` that was built in the same profile.

#[path = "lattice/graph.rs"]
mod graph;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::time::Duration;

use proofrail_benches::{Outcome, Targets, bare_append, median, scratch, time};
use serde_json::{Value, json};

const NODES: usize = 100_000;
/// Three changes each, so that the rounds span many snapshots.
const ROUNDS: usize = 400;

/// Each event with its tool, and the exit status that it must give.
const STEPS: [(&str, &str, &str, i32); 4] = [
    ("before a write", "PreToolUse", "Write", 0),
    ("after a write", "PostToolUse", "Write", 0),
    ("a write that is refused", "PreToolUse", "Write", 2),
    ("a tool that is not guarded", "PreToolUse", "Read", 0),
];

fn main() -> Outcome<ExitCode> {
    let dir = scratch()?;
    let proofrail = Proofrail::beside_this_benchmark(dir.path())?;
    graph::write(dir.path(), NODES)?;
    proofrail.run(&["lattice", "import", graph::FILE], "", 0)?;
    let mut server = Server::start(&proofrail)?;
    server.change("lattice_checkout", json!({ "node": graph::leaf(NODES, 1, 2) }))?;

    let mut append = bare_append(dir.path())?;
    let (mut starts, mut syncs, mut hooks) = (Vec::new(), Vec::new(), [const { Vec::new() }; 4]);
    for round in 0..ROUNDS {
        starts.push(time(|| proofrail.run(&["--version"], "", 0))?);
        syncs.push(time(&mut append)?);
        for ((_, event, tool, status), times) in STEPS.into_iter().zip(&mut hooks) {
            let payload = payload(event, tool, round);
            times.push(time(|| proofrail.run(&["guard"], &payload, status))?);
        }
        let evidence = json!({ "summary": "Wrote it", "refs": ["src/part.rs"], "complete": false });
        server.change("lattice_checkpoint", evidence)?;
    }
    server.child.wait()?;

    let allowed: Vec<Duration> =
        starts.iter().zip(&syncs).map(|(start, sync)| *start * 3 + *sync).collect();
    eprintln!("--version takes {:.2?}, and a sync {:.2?}", median(starts), median(syncs));
    let mut targets = Targets::default();
    for ((name, ..), times) in STEPS.into_iter().zip(&hooks) {
        let what = format!("{name} / 3 times --version plus a sync");
        targets.ratios(&what, times, &allowed, ("guard over its allowance", 1.0));
    }
    Ok(targets.finish())
}

fn payload(event: &str, tool: &str, round: usize) -> String {
    let input = json!({ "file_path": "src/part.rs", "content": "let line = 1;\n".repeat(300) });
    let payload = json!({
        "session_id": "abc123", "hook_event_name": event,
        "tool_name": tool, "tool_input": input, "tool_use_id": format!("toolu_{round}"),
    });
    payload.to_string()
}

struct Proofrail<'a> {
    program: PathBuf,
    dir: &'a Path,
}

impl<'a> Proofrail<'a> {
    fn beside_this_benchmark(dir: &'a Path) -> Outcome<Self> {
        Ok(Self { program: proofrail_benches::proofrail()?, dir })
    }

    fn start(&self, arguments: &[&str]) -> Outcome<Child> {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir(self.dir).env_remove("CLAUDE_PROJECT_DIR");
        Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?)
    }

    fn run(&self, arguments: &[&str], input: &str, status: i32) -> Outcome {
        let child = self.start(arguments)?;
        child.stdin.as_ref().ok_or("no pipe")?.write_all(input.as_bytes())?;
        let output = child.wait_with_output()?;
        if output.status.code() != Some(status) {
            return Err(format!("{arguments:?}: {output:?}").into());
        }
        Ok(())
    }
}

/// `proofrail mcp`, which makes the changes between writes, as it does in use.
struct Server {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Server {
    fn start(proofrail: &Proofrail) -> Outcome<Self> {
        let mut child = proofrail.start(&["mcp"])?;
        let replies = BufReader::new(child.stdout.take().ok_or("no pipe")?);
        Ok(Self { child, replies })
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Outcome<String> {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        writeln!(self.child.stdin.as_ref().ok_or("no pipe")?, "{request}")?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let result = &line.parse::<Value>()?["result"];
        let text = result["content"][0]["text"].as_str().filter(|_| result["isError"] != true);
        Ok(text.ok_or(line)?.to_owned())
    }

    fn change(&mut self, tool: &str, mut arguments: Value) -> Outcome {
        let reading = self.call("lattice_refresh_context", json!({}))?;
        let receipt = reading.lines().find_map(|line| line.strip_prefix("Receipt: "));
        arguments["receipt"] = receipt.into();
        self.call(tool, arguments).map(drop)
    }
}
