//! Finds the environment variables that seem to name an app's web services and SQLite files, and
//! the SQLite files that no variable names. A variable's value may be secret, so none is reported.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::process::model_variables;

const SOURCES: [&str; 6] = ["py", "ts", "mts", "js", "mjs", "tsx"];
const ENDINGS: [&str; 4] = ["_URL", "_ENDPOINT", "_API_BASE", "_BASE_URI"];
/// Variables with these words name a service only if their value is a URL.
const SERVICES: [&str; 2] = ["API", "SERVICE"];
/// Variables with these words name data stores, not web services.
const STORES: [&str; 4] = ["DATABASE", "POSTGRES", "REDIS", "DB"];
const SQLITE_ENDINGS: [&str; 3] = [".db", ".sqlite", ".sqlite3"];
const QUOTES: [char; 3] = ['"', '\'', '`'];
const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The variables of an app that its subject file should override.
pub(super) struct Variables {
    /// Those that hold the URL of a web service.
    pub services: Vec<String>,
    /// Those that name a SQLite file, each with a value that names a file under `{dir}` instead.
    pub databases: BTreeMap<String, String>,
    /// The places where its source names an existing SQLite file by a path that no variable sets.
    pub fixed_databases: BTreeSet<String>,
}

impl Variables {
    /// Reads the `.env` files and source files directly inside `folder`. The user has `given`
    /// some variables.
    pub(super) fn find(folder: &Path, given: &BTreeMap<String, String>) -> Self {
        let is_env = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".env");
        let is_read = |entry: &fs::DirEntry| {
            let is_source =
                entry.path().extension().is_some_and(|it| SOURCES.iter().any(|known| it == *known));
            (is_source || is_env(entry))
                && fs::metadata(entry.path())
                    .is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)
        };
        let files =
            fs::read_dir(folder).into_iter().flatten().flatten().filter(is_read).take(MAX_FILES);
        let (mut services, mut databases) = (BTreeSet::new(), BTreeMap::new());
        let mut fixed_databases = BTreeSet::new();
        for entry in files {
            let bytes = fs::read(entry.path()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let names = text.split(|it| !is_in_name(it)).filter(|it| is_name(it));
            services.extend(names.filter(|it| has_ending(it, &ENDINGS)).map(str::to_owned));
            let setting = if is_env(&entry) { setting_in_env_file } else { default_in_source };
            for (name, value) in text.trim_start_matches('\u{feff}').lines().filter_map(setting) {
                if value.starts_with("http://") || value.starts_with("https://") {
                    services.extend(has_word(name, &SERVICES).then(|| name.to_owned()));
                } else if let Some(moved) = moved_database(name, value) {
                    databases.insert(name.to_owned(), moved);
                }
            }
            for (line, number) in text.lines().zip(1..).filter(|_| !is_env(&entry)) {
                let existing = fixed_paths(line, given).filter(|path| folder.join(path).is_file());
                let file = entry.file_name();
                fixed_databases
                    .extend(existing.map(|path| format!("{}:{number}: {path}", file.display())));
            }
        }
        let of_model = model_variables("");
        services.retain(|it| !has_word(it, &STORES) && of_model.iter().all(|(name, _)| name != it));
        Self { services: services.into_iter().collect(), databases, fixed_databases }
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_name(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_uppercase())
        && word.chars().all(|it| is_in_name(it) && !it.is_lowercase())
}

fn has_ending(text: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending))
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split('_').any(|part| words.contains(&part))
}

/// Reads `NAME=value`, with or without `export`, quotes and a comment.
fn setting_in_env_file(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    is_name(name.trim()).then_some((name.trim(), value))
}

/// Reads `os.getenv("NAME", "value")`, `process.env.NAME ?? "value"` and the like.
fn default_in_source(line: &str) -> Option<(&str, &str)> {
    let readers = ["getenv(", "environ.get(", "env.", "env["];
    let (_, rest) = readers.iter().find_map(|reader| line.split_once(reader))?;
    let rest = rest.trim_start_matches(QUOTES);
    let (name, rest) = rest.split_at(rest.find(|it| !is_in_name(it))?);
    let rest = rest.trim_start_matches(QUOTES).trim_start_matches([']', ')', ',', '?', '|', ' ']);
    let value = rest.trim_start_matches("or ").strip_prefix(QUOTES)?.split(QUOTES).next()?;
    is_name(name).then_some((name, value))
}

/// If `value` is the path or URL of a SQLite file, gives the same form for a file under `{dir}`.
fn moved_database(name: &str, value: &str) -> Option<String> {
    let (scheme, _) = sqlite_file(value)?;
    Some(format!("{scheme}{{dir}}/{}.db", name.to_lowercase()))
}

/// Splits the path or URL of a SQLite file into what comes before the path, and the path.
fn sqlite_file(value: &str) -> Option<(String, &str)> {
    let url = value.split('?').next()?;
    let (scheme, path) = match url.split_once(':') {
        Some(("file", path)) => ("file:".to_owned(), path),
        Some((scheme, path)) if scheme.starts_with("sqlite") => {
            (format!("{scheme}:///"), path.strip_prefix("///").unwrap_or(path))
        }
        Some(_) => return None,
        None => (String::new(), url),
    };
    has_ending(path, &SQLITE_ENDINGS).then_some((scheme, path))
}

/// The SQLite files that a line of source names, unless a variable overrides them. A `given` one
/// may appear in another letter case, as the field of a settings class does.
fn fixed_paths<'a>(
    line: &'a str,
    given: &BTreeMap<String, String>,
) -> impl Iterator<Item = &'a str> {
    let is_comment = ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
    let is_given = |word: &str| given.keys().any(|name| name.eq_ignore_ascii_case(word));
    let mut outside_quotes = line.split(QUOTES).step_by(2);
    let is_set = default_in_source(line).is_some()
        || outside_quotes.any(|code| code.split(|it| !is_in_name(it)).any(is_given));
    let texts = line.split(QUOTES).skip(1).step_by(2).filter(move |_| !is_comment && !is_set);
    texts.filter_map(|text| sqlite_file(text).map(|(_, path)| path))
}
