//! Reads other people's logs into [`Runs`]. Each format has a file here, and none does statistics.

mod atif;
mod cells;
mod columns;
mod dsh;
mod flat;
mod format;
mod harbor;
mod inspect;
mod rows;
mod run_folder;
mod scores;
mod sheet;
mod tau2;
mod tau_bench;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::format::Format;
use self::scores::Scores;
use crate::input::{self, Contents, walk};
use crate::run_folder::{is_run_folder, refuse_part_of_run_folder};
use crate::runs::Collector;
use crate::{Error, Range, Runs};

const ENDINGS: [&str; 6] = ["csv", "tsv", "json", "jsonl", "ndjson", "eval"];

/// Files and folders of runs, in any mix of the formats that `docs/grading.md` lists.
#[derive(Debug, Clone, Default)]
pub struct Logs {
    sources: Vec<(Option<String>, PathBuf)>,
    score: Option<String>,
    range: Range,
}

impl Logs {
    /// Adds a file or a folder, whose logs name their own arms.
    pub fn path(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.push((None, path.into()));
        self
    }

    /// Adds a file or a folder as the arm `name`. If it holds several arms, each is `name/arm`.
    pub fn named(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.sources.push((Some(name.into()), path.into()));
        self
    }

    /// Picks among scorers, reward keys or columns.
    pub fn score(self, name: impl Into<String>) -> Self {
        Self { score: Some(name.into()), ..self }
    }

    /// Sets the bounds of the scores.
    pub fn range(self, range: Range) -> Self {
        Self { range, ..self }
    }

    /// Reads everything, and stops at the first fault.
    pub fn read(&self) -> Result<Runs, Error> {
        let mut import = Import {
            runs: Collector::new(self.range),
            scores: Scores::new(self.score.clone()),
            reviews: run_folder::Reviews::default(),
            seen: HashSet::new(),
        };
        for (name, path) in &self.sources {
            import.runs.start_source(name.as_deref());
            import.source(path)?;
        }
        import.scores.finish()?;
        Ok(Runs { experiments: import.reviews.finish(), ..import.runs.finish()? })
    }
}

/// What every importer works with.
struct Import {
    runs: Collector,
    scores: Scores,
    reviews: run_folder::Reviews,
    /// Each file that was read, with the name that it was given.
    seen: HashSet<(Option<String>, PathBuf)>,
}

impl Import {
    fn source(&mut self, path: &Path) -> Result<(), Error> {
        refuse_part_of_run_folder(path)?;
        if path.is_dir() {
            return self.folder(path);
        }
        let contents = input::open(path)?;
        match Format::of(contents.head()) {
            Ok(Format::HarborJob) => harbor::read_job(self, walk::folder_of(path)),
            Ok(format) => self.file(path, format, contents),
            Err(unknown) => Err(unknown.in_file(path)),
        }
    }

    fn folder(&mut self, folder: &Path) -> Result<(), Error> {
        let mut trajectories = Vec::new();
        let mut holds_logs = false;
        let is_one_log = |path: &Path| is_run_folder(path) || harbor::is_job_or_trial(path);
        let files = walk::files(folder, &ENDINGS, is_one_log)?;
        for path in input::dsh::without_older_generations(files) {
            if is_run_folder(&path) {
                run_folder::read(&mut self.runs, &mut self.reviews, &path)?;
            } else if path.is_dir() {
                harbor::read_job(self, &path)?;
            } else if !tau2::is_part(&path) {
                let contents = input::open(&path)?;
                match Format::of(contents.head()) {
                    Ok(Format::Atif) => trajectories.push(path),
                    Ok(format) => self.file(&path, format, contents)?,
                    Err(unknown) if unknown.is_other_json => {
                        self.runs.note(&path, "passed over, as JSON of no known format");
                        continue;
                    }
                    Err(unknown) => return Err(unknown.in_file(&path)),
                }
            }
            holds_logs = true;
        }
        if !holds_logs {
            let cause = format!("it holds no logs; their names end in .{}", ENDINGS.join(", ."));
            return Err(Error::in_file(folder, cause));
        }
        atif::read(self, &trajectories)
    }

    fn file(&mut self, path: &Path, format: Format, contents: Contents) -> Result<(), Error> {
        match format {
            Format::Sheet(header) => sheet::read(self.start(path)?, path, &header, contents),
            Format::RowLines => rows::read_lines(self.start(path)?, path, contents),
            Format::RowArray => rows::read_array(self.start(path)?, path, contents),
            Format::TauBench => tau_bench::read(self.start(path)?, path, contents),
            Format::Tau2 => tau2::read(self.start(path)?, path, contents),
            Format::InspectJson => inspect::read_json(self.start(path)?, path, contents),
            Format::InspectArchive => inspect::read_archive(self.start(path)?, path, contents),
            Format::Dsh => dsh::read(self.start(path)?, path, contents),
            Format::HarborTrial => harbor::read_trial(self.start(path)?, path, contents),
            Format::Atif => atif::read(self, &[path.to_owned()]),
            // A summary that has left its job's folder.
            Format::HarborJob => {
                self.runs.note(path, "passed over, as a summary of a job");
                Ok(())
            }
        }
    }

    /// Not every format can tell a repeated run, so no file is read twice into one arm.
    fn start(&mut self, path: &Path) -> Result<&mut Self, Error> {
        if !self.seen.insert((self.runs.label().map(str::to_owned), identity(path))) {
            return Err(Error::in_file(path, "it is given twice, which would repeat its runs"));
        }
        self.runs.start_file(path);
        Ok(self)
    }

    /// The arm of a log that names none: the name that its path was given, or else its file's.
    fn arm_of_file(&self, path: &Path) -> String {
        self.runs.label().map_or_else(|| stem(path), str::to_owned)
    }

    /// A run's trial. Two experiments may both count their trials from 1, and are then told apart
    /// by `unique`; but only a user who names the arm can say that they are the same set-up.
    fn trial<'a>(&self, number: &'a str, unique: Option<&'a str>) -> &'a str {
        self.runs.label().and(unique).unwrap_or(number)
    }
}

/// The same for every way of writing a file's path.
fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn stem(path: &Path) -> String {
    input::plain_name(path).file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The task of a log that names none: its file, or its folder where all such files are `usual`.
fn task_of_file(path: &Path, usual: &str) -> String {
    let name = stem(path);
    let folder = identity(walk::folder_of(path));
    match folder.file_name() {
        Some(folder) if name.split('.').next() == Some(usual) => {
            folder.to_string_lossy().into_owned()
        }
        _ => name,
    }
}
