//! Finds the files that a script uses without being given them: its modules, prompts and settings.
//!
//! The whole of a plan's folder cannot be sealed, since results, logs and other work live there too.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use proofrail_graders::run_folder::{PlanFile, is_run_folder};

const MAX_TEXT_BYTES: u64 = 1 << 20;
/// Source code, which is imported by its name without the ending.
const CODE: [&str; 10] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb", "lua", "sh", "bash"];
/// Names and endings of what a program writes as it runs.
const LOGS: [&str; 6] = ["log", "logs", "jsonl", "pid", "lock", "tmp"];

/// The neighbours of `scripts` that those mention, the files in the plan's folder that they or
/// `words` mention, and so on through the code among these. Paths are from the plan's folder.
pub(crate) fn find<'a>(
    plan: &PlanFile,
    words: impl Iterator<Item = &'a str>,
    scripts: &BTreeSet<PathBuf>,
    out: &Path,
) -> BTreeSet<PathBuf> {
    let own_file = plan.path.canonicalize().unwrap_or_default();
    let is_input = |path: &PathBuf| {
        plan.folder.join(path).canonicalize().is_ok_and(|whole| {
            whole != own_file && !is_log(path) && !out.starts_with(&whole) && !holds_runs(&whole)
        })
    };
    let with_folder =
        |script: &PathBuf| Some((text_of(&plan.folder.join(script))?, script.parent()?.to_owned()));
    let mut unread: Vec<(String, PathBuf)> = scripts.iter().filter_map(with_folder).collect();
    unread.extend(words.map(|word| (format!("'{word}'"), PathBuf::new())));
    let mut found = BTreeSet::new();
    while let Some((text, folder)) = unread.pop() {
        let folders = BTreeSet::from([folder, PathBuf::new()]);
        let mentioned = folders.iter().flat_map(|folder| mentioned_in(&text, &plan.folder, folder));
        for path in mentioned.filter(is_input) {
            if !scripts.contains(&path) && found.insert(path.clone()) && is_code(&path) {
                unread.extend(with_folder(&path));
            }
        }
    }
    found
}

/// The entries of one folder that a text mentions. A bare word in a sentence mentions none.
fn mentioned_in(text: &str, root: &Path, folder: &Path) -> Vec<PathBuf> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let names: HashSet<&str> = text.split(|letter| !is_in_name(letter)).collect();
    let modules: HashSet<&str> = names.iter().flat_map(|name| name.split('.')).collect();
    let is_in_path = |name: &str| {
        let forms = [format!("{name}/"), format!("/{name}")];
        let quoted = ['"', '\''].map(|quote| format!("{quote}{name}{quote}"));
        names.contains(name) && forms.iter().chain(&quoted).any(|form| text.contains(form))
    };
    let is_mentioned = |name: &String| {
        let whole = root.join(folder).join(name);
        match name.rsplit_once('.') {
            _ if name.starts_with('.') || name == "__pycache__" => false,
            _ if whole.is_dir() => {
                is_in_path(name)
                    || (modules.contains(&**name) && whole.join("__init__.py").exists())
            }
            Some((stem, _)) if whole.is_file() => {
                names.contains(&**name) || (is_code(&whole) && modules.contains(stem))
            }
            _ => false,
        }
    };
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let entries = entries.filter_map(|entry| entry.file_name().into_string().ok());
    entries.filter(is_mentioned).map(|name| folder.join(name)).collect()
}

fn holds_runs(path: &Path) -> bool {
    let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
    is_run_folder(path) || entries.any(|entry| is_run_folder(&entry.path()))
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|ending| CODE.iter().any(|known| ending == *known))
}

pub(crate) fn is_log(path: &Path) -> bool {
    path.extension().or(path.file_name()).is_some_and(|end| LOGS.iter().any(|known| end == *known))
}

/// The text of a script, a prompt or the like; `None` for anything else.
pub(crate) fn text_of(path: &Path) -> Option<String> {
    // The kernel's own files, which change by themselves, give their size as 0.
    let file = path.metadata().ok()?;
    let is_small = file.is_file() && (1..=MAX_TEXT_BYTES).contains(&file.len());
    is_small.then(|| fs::read_to_string(path).ok())?
}
