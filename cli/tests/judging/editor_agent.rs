//! The test agent that speaks ACP, as the subject of a file.

use std::io::Write;

use proofrail_scenarios::Subject;

use crate::support::{PROOFRAIL, python, repository};

const COMMAND: &str = "python3 -B __main__.py";

/// Its subject file, run by the tests' own Python and with more arguments.
pub(crate) fn file(arguments: &[&str]) -> String {
    let folder = repository("cli/tests/subjects/editor_agent");
    let text = std::fs::read_to_string(format!("{folder}/subject.toml")).unwrap();
    assert!(text.contains(COMMAND));
    text.replace(COMMAND, &shell_words::join([&[&*python(), "-S", &folder], arguments].concat()))
}

pub(crate) fn subject(arguments: &[&str]) -> Subject {
    let mut saved = tempfile::NamedTempFile::new().unwrap();
    saved.write_all(file(arguments).as_bytes()).unwrap();
    Subject::from_file(saved.path().to_str().unwrap(), PROOFRAIL).unwrap()
}
