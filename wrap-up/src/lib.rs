//! Collects the ignored tests of one `cargo test`, for the summary that ends its output.
//!
//! Each test target is a process of its own, and writes one line for each ignored test to a file
//! in a folder that is named after their common parent, Cargo.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

/// Notes that a test was ignored: because this machine is `missing` something, or else because it
/// does not apply to the subject.
#[expect(clippy::expect_used, reason = "a test that cannot be noted fails")]
pub fn note_ignored(missing: Option<&str>) {
    static FILE: LazyLock<io::Result<File>> = LazyLock::new(|| {
        fs::create_dir_all(folder()?)?;
        File::create(folder()?.join(std::env::current_exe()?.file_name().unwrap_or_default()))
    });
    let line = missing.unwrap_or_default().replace('\n', " ") + "\n";
    let mut file = FILE.as_ref().expect("cannot create the list of ignored tests");
    file.write_all(line.as_bytes()).expect("cannot add to the list of ignored tests");
}

/// The summary of what was noted in this run, whose notes it removes.
pub fn take_summary() -> io::Result<String> {
    let folder = folder()?;
    fs::create_dir_all(&folder)?;
    let notes = folder.read_dir()?.map(|file| fs::read_to_string(file?.path()));
    let notes = notes.collect::<io::Result<String>>()?;
    fs::remove_dir_all(folder)?;
    Ok(summary(&notes))
}

fn folder() -> io::Result<PathBuf> {
    let cargo = std::os::unix::process::parent_id();
    Ok(std::env::current_exe()?.with_file_name(format!("ignored-{cargo}")))
}

fn summary(notes: &str) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    notes.lines().for_each(|missing| *counts.entry(missing).or_default() += 1);
    let inapplicable = counts.remove("");
    let mut lines = Vec::new();
    if counts.is_empty() {
        lines.push("No test was ignored for lack of a tool or a setting.".to_owned());
    } else {
        let total: usize = counts.values().sum();
        lines.push(format!("Tests ignored for lack of a tool or a setting: {total}"));
        lines.extend(counts.iter().map(|(missing, count)| format!("{count:>7}  {missing}")));
        lines.push(
            "To run them, provide that and run `cargo test` again. `.ci/run` installs every tool \
             and runs the tests;\ndocs/architecture.md describes the variables, under \"Changing it\"."
                .to_owned(),
        );
    }
    lines.extend(inapplicable.map(|count| {
        format!(
            "Checks ignored because a test subject lacks the feature or does not follow the \
             advice: {count}. No set-up changes those."
        )
    }));
    lines.push("The examples in doc comments are run by `cargo test --doc`.".to_owned());
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::summary;

    #[test]
    fn what_is_missing_is_counted_apart_from_what_does_not_apply() {
        let text = summary("needs git\n\nneeds strace\nneeds git\n\n");
        assert!(text.contains("setting: 3\n      2  needs git\n      1  needs strace\n"), "{text}");
        assert!(text.contains("advice: 2."), "{text}");
        assert!(summary("\n").starts_with("No test was ignored"));
    }
}
