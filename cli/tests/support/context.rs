//! Workspaces with folded sessions, and a running panel.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use proofrail_core::Workspace;
use proofrail_core::fold::{Config, Event, Fact, FactKind, FoldKind, Mode, ToolCall};
use serde_json::Value;

use super::{PROOFRAIL, Ran};

/// Acts in a terminal, in HTML and in an attribute, unless it is escaped.
pub(crate) const HOSTILE: &str =
    "\"><img src=x onerror=window.pwned=1><script>window.pwned=1</script>\x1b[2J\u{9b}\u{202e}\r";

/// `proofrail context`, run in `dir`. `arguments` splits as in a shell.
pub(crate) fn context(dir: &Path, arguments: &str) -> Ran {
    let arguments = shell_words::split(arguments).unwrap();
    Ran::of(Command::new(PROOFRAIL).current_dir(dir).arg("context").args(arguments))
}

/// A workspace with a window of 1,024 tokens.
pub(crate) fn host(dir: &Path, mode: Mode) -> Workspace {
    let mut workspace = Workspace::new(dir);
    workspace.folds().configure(Config::new(mode, 1024)).unwrap();
    workspace
}

/// Events of 8, 9, 6, 108, 106 and 6 tokens.
pub(crate) fn log() -> Vec<Event> {
    vec![
        Event::system("Be very careful."),
        Event::user("Leave prod/ alone!!").with_fact(Fact::set(FactKind::Constraint, "prod", "no")),
        Event::assistant("", vec![ToolCall::new("a", "read", "{}")]),
        Event::tool("a", format!("port = 8443\nsee {}", "x".repeat(400))).with_fact(Fact::set(
            FactKind::Value,
            "port",
            "8443",
        )),
        Event::assistant(format!("On 8443 {}", "y".repeat(400)), Vec::new()).with_fact(Fact::set(
            FactKind::Decision,
            "plan",
            "restart",
        )),
        Event::user("Thanks."),
    ]
}

/// [`log`] in session `s`, with events 1 to 3 in one bundle and event 4 in another.
pub(crate) fn folded(dir: &Path) -> Workspace {
    let mut workspace = host(dir, Mode::Economy);
    workspace.folds().append("s", &log(), None).unwrap();
    workspace.folds().commit("s", 0, FoldKind::Leaf, 4, None).unwrap();
    workspace.folds().commit("s", 1, FoldKind::Leaf, 5, None).unwrap();
    workspace
}

/// A session with [`HOSTILE`] in every place that holds text: events 0 to 2 folded, 3 to 5 not.
pub(crate) fn hostile(dir: &Path) {
    let events = [
        Event::user(HOSTILE.repeat(30)).with_fact(Fact::set(FactKind::Value, HOSTILE, HOSTILE)),
        Event::assistant(HOSTILE, vec![ToolCall::new(HOSTILE, HOSTILE, HOSTILE)]),
        Event::tool_error(HOSTILE, HOSTILE),
    ];
    let mut workspace = host(dir, Mode::Quality);
    workspace.folds().append(HOSTILE, &[events.clone(), events].concat(), None).unwrap();
    workspace.folds().commit(HOSTILE, 0, FoldKind::Leaf, 3, Some(HOSTILE)).unwrap();
}

#[track_caller]
pub(crate) fn assert_inert(text: &str) {
    assert!(!text.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
}

pub(crate) fn store(dir: &Path) -> PathBuf {
    dir.join(".proofrail/fold.sqlite")
}

/// For each arm of a replay: folds, input, cached, and the summariser's input and output.
pub(crate) fn counts(report: &Value) -> Vec<[u64; 5]> {
    let of = |arm: &Value| {
        let at = |pointer| arm.pointer(pointer).unwrap().as_u64().unwrap();
        let folds = at("/leafFolds") + at("/rootFolds");
        [folds, at("/input"), at("/cached"), at("/summariser/input"), at("/summariser/output")]
    };
    report["arms"].as_array().unwrap().iter().map(of).collect()
}

/// `proofrail context panel`, until it is dropped.
pub(crate) struct Panel {
    process: Child,
    pub url: String,
}

impl Panel {
    pub(crate) fn start(dir: &Path) -> Self {
        let mut command = Command::new(PROOFRAIL);
        command.args(["context", "panel", "--dir"]).arg(dir);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url }
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
