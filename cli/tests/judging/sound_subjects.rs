//! No false failure: the ports in other languages, and agents of other designs than the reference,
//! pass every case that applies to them. So does the reference over ACP.

use std::collections::HashSet;

use libtest_mimic::{Arguments, Trial};
use proofrail_scenarios::{Subject, Suite};

use crate::support::{
    PROOFRAIL, missing_python, missing_typescript, python, python_port, repository, test_unless,
    typescript_port,
};
use crate::{editor_agent, forked, web_app};

pub(crate) fn tests() -> Vec<Trial> {
    let whole = |suite: Suite| suite.require("approval").require("lattice").require("fold");
    let folder = |name| repository(&format!("cli/tests/subjects/{name}"));
    let batch = forked::python(&[&folder("batch_agent")]);
    let planning = forked::python(&[&folder("planning_agent"), "--port", PROOFRAIL]);
    let editor = |arguments| {
        Suite::agent(editor_agent::subject(arguments)).require("approval").require("fold")
    };
    let on_responses = ["08/crossed", "10/killed-mid-act", "12/facts", "17/"]
        .map(|start| format!("scenario/{start}"))
        .into_iter()
        .fold(editor(&["--wire", "responses"]), Suite::only);
    let source = repository("ports/python/src/proofrail_port");
    // Forks share their seed for hashes, and do not exit as a command does.
    let unforked = ["scenario/07/same-from-any-process", "scenario/16/"]
        .into_iter()
        .fold(Suite::port(Subject::command(python_port())), Suite::only);
    let keyed = ["10/killed-mid", "23/dropped", "23/failed-tool", "30/"]
        .map(|start| format!("scenario/{start}"))
        .into_iter()
        .fold(Suite::agent(Subject::command([python(), folder("keyed_agent")])), Suite::only);
    // A sample of each scenario, since every case starts a server.
    let app = |design, starts: &[&str]| {
        let starts = starts.iter().chain(&["28/", "29/"]).map(|start| format!("scenario/{start}"));
        starts.fold(Suite::agent(web_app::subject(design)).timeout(web_app::TIMEOUT), Suite::only)
    };
    let kept = ["08/", "10/", "20/refusal", "21/cut-in", "23/dropped", "24/two", "27/as-approved"];
    let signed = [
        "08/crossed",
        "09/",
        "10/killed-mid-act",
        "12/facts",
        "22/gated",
        "24/message",
        "24/orphan",
        "24/two-messages",
    ];
    let no_python = missing_python(&[]);
    let subjects = [
        ("python-port", whole(Suite::port(forked::python(&[&source]))).accept_gaps(), &no_python),
        ("python-port-unforked", unforked, &no_python),
        (
            "typescript-port",
            Suite::port(Subject::command(typescript_port())).require("approval").accept_gaps(),
            &missing_typescript(),
        ),
        ("batch-agent", Suite::agent(batch).require("approval"), &no_python),
        ("keyed-agent", keyed, &no_python),
        ("planning-agent", whole(Suite::agent(planning)), &no_python),
        (
            "reference-over-acp",
            Suite::agent(Subject::from_file("reference", PROOFRAIL).unwrap()),
            &None,
        ),
        ("editor-agent", editor(&[]), &no_python),
        ("editor-agent-on-responses", on_responses, &no_python),
        ("app-with-kept-history", app("kept", &kept), &no_python),
        ("app-with-signed-approvals", app("signed", &signed), &no_python),
    ];
    let runs_every_case = std::env::var_os("PROOFRAIL_EVERY_CASE").is_some()
        || Arguments::from_args().filter.is_some();
    let trials = subjects.map(|(name, suite, missing)| {
        let suite = suite.on_ignored(proofrail_wrap_up::note_ignored);
        let tests = suite.tests_named(name, missing.as_deref());
        if runs_every_case || missing.is_some() { tests } else { first_of_each_topic(tests) }
    });
    trials.into_iter().flatten().collect()
}

/// Every case on every subject adds minutes, so the rest are left to CI.
fn first_of_each_topic(tests: Vec<Trial>) -> Vec<Trial> {
    let mut topics = HashSet::new();
    let kept_or_ignored = |test: Trial| {
        let topic = test.name().rsplit_once('/').map(|(topic, _)| topic.to_owned());
        if topics.insert(topic) {
            return test;
        }
        let reason =
            "only the first case of a topic runs on each sound subject; set PROOFRAIL_EVERY_CASE=1";
        test_unless(Some(reason.to_owned()), test.name(), || ()).with_kind(test.kind())
    };
    tests.into_iter().map(kept_or_ignored).collect()
}
