//! Python subjects that start as forks of one server, in a tenth of the time of a real start.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use proofrail_scenarios::Subject;

use crate::support::{self, repository};

/// Hands itself over to the server. With no server, with no `/proc`, or under strace, which would
/// not see the fork, it runs the real command. Its output is also descriptor 4, since `echo` borrows 1.
const CLIENT: &str = r#"[ -p "$0" ] && [ -e /proc/$$/status ] && while read -r name value <&3; do
    [ "$name$value" = TracerPid:0 ] && echo $$ >"$0" && kill -STOP $$
done 3</proc/$$/status 4>&1; exec "$@""#;

const IMPORTS: [(&str, &[&str]); 4] = [
    ("cli/tests/subjects/batch_agent", &["wire", "faults"]),
    ("cli/tests/subjects/planning_agent", &["host", "bugs"]),
    (
        "ports/python/src",
        &[
            "proofrail_port.cli",
            "proofrail_port.approval.methods",
            "proofrail_port.lattice.methods",
            "proofrail_port.fold.methods",
        ],
    ),
    (
        "cli/tests/subjects/port_proxy",
        &["approval_faults", "archive_faults", "ending_faults", "lattice_faults", "session_faults"],
    ),
];

/// The server's FIFO, and the server, which ends when this process does.
static SERVER: LazyLock<(String, Option<Child>)> = LazyLock::new(|| {
    let fifo = tempfile::tempdir().unwrap().keep().join("clients").to_str().unwrap().to_owned();
    let imports = IMPORTS.iter().flat_map(|(folder, modules)| {
        modules.iter().map(|module| format!("{}:{module}", repository(folder)))
    });
    let mut command = Command::new(support::python());
    command.args(["-S", &repository("cli/tests/subjects/fork_server.py"), &fifo]).args(imports);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok();
    if let Some(output) = server.as_mut().and_then(|server| server.stdout.take()) {
        BufReader::new(output).read_line(&mut String::new()).unwrap();
    }
    (fifo, server)
});

/// A Python script that needs only the standard library, with its arguments.
pub(crate) fn python(script: &[&str]) -> Subject {
    let python = support::python();
    Subject::command(["sh", "-c", CLIENT, &SERVER.0, &python, "-S"].iter().chain(script).copied())
}
