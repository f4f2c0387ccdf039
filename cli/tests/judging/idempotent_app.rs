//! `idempotent = true` in an app's subject file, which alone makes `{effects}` honour keys.

use std::io::Write;

use libtest_mimic::Trial;
use proofrail_scenarios::{Status, Subject, Suite};

use crate::support::{PROOFRAIL, missing_python, test_unless};
use crate::web_app;

/// The app's faults, the policy of its idempotent tool, a check, and the verdict.
const VERDICTS: [(&str, &str, &str, Status); 4] = [
    ("sends-twice", "ask", "30/own-key-in-one-run", Status::Pass),
    ("one-key", "ask", "30/own-key-in-one-run", Status::Fail),
    ("one-key", "allow", "30/own-key-in-one-run", Status::Skip),
    ("sends-twice", "allow", "08/approved-runs-once", Status::Fail),
];

pub(crate) fn tests() -> Vec<Trial> {
    let missing = missing_python(&[]);
    let test = |(fault, policy, check, verdict): (&'static str, &'static str, &'static str, _)| {
        let name = format!("an app with {fault} and an idempotent {policy} tool: scenario/{check}");
        test_unless(missing.clone(), name, move || {
            let line = format!("policy = \"{policy}\"\n");
            let text = web_app::file(&format!("kept {fault}"), web_app::HOST);
            let mut saved = tempfile::NamedTempFile::new().unwrap();
            write!(saved, "{}", text.replace(&line, &format!("{line}idempotent = true\n")))
                .unwrap();
            let app = Subject::from_file(saved.path().to_str().unwrap(), PROOFRAIL).unwrap();
            let report = Suite::agent(app).only(format!("scenario/{check}")).run().unwrap();
            assert_eq!(report.cases[0].status, verdict, "{report}");
        })
    };
    VERDICTS.map(test).into()
}
