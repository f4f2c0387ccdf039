//! `proofrail check`: judges a port or an agent.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use proofrail_render::text::printable;
use proofrail_scenarios::{Report, Subject, Suite};

use crate::exit::{BadInput, Ending};
use crate::output;

const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

/// Who is judged, by which cases and how strictly.
#[derive(clap::Args)]
pub(crate) struct Selection {
    /// A port's command, as one string [default: the reference port and agent]
    #[arg(long, value_name = "CMD", conflicts_with = "agent")]
    port: Option<String>,
    /// An agent adapter's command, as one string
    #[arg(long, value_name = "CMD")]
    agent: Option<String>,
    /// An agent as it is shipped: a subject file, or one of codex, gemini, goose, kimi, opencode,
    /// qwen, vibe and reference
    #[arg(long, value_name = "FILE|NAME", conflicts_with_all = ["port", "agent"])]
    subject: Option<String>,
    /// Run the cases whose id starts with this; may be repeated
    #[arg(long, value_name = "PREFIX")]
    pub only: Vec<String>,
    /// Case ids that are expected to fail, one a line; a stale entry fails the run
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// Fail if the subject does not claim this contract, and exit 3 if this machine cannot run one
    /// of its checks; may be repeated
    #[arg(long, value_name = "CONTRACT")]
    pub require: Vec<String>,
    /// Accept that this machine cannot run some required checks, and record them in the report
    #[arg(long)]
    accept_gaps: bool,
    /// The longest wait for one reply [default: 10 for a port, 20 for an adapter, 60 for a subject]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// How many cases run at once [default: one on each processor; for --subject two, up to 8]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Run the vector files in this folder, in place of the built-in vectors and scenarios
    #[arg(long, value_name = "DIR", conflicts_with_all = ["agent", "subject"])]
    vectors: Option<PathBuf>,
    /// Play a history that `explore` saved, or each in a folder, in place of the built-in scenarios
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["port", "vectors"])]
    replay: Option<PathBuf>,
    /// Write this run's failures as a list for --known-failures
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    write_known_failures: Option<PathBuf>,
    /// The form of the results on standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Write index.html here, with a picture of each failure, and keep report.json and each failed
    /// case's workspace and whole exchange
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

pub(crate) fn parse_timeout(seconds: &str) -> Result<Duration, String> {
    match seconds.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(format!("give a number of seconds above 0 and at most {MAX_TIMEOUT_SECONDS}")),
    }
}

pub(crate) fn run(arguments: Arguments) -> Ending {
    let mut suite = arguments.selection.suite()?;
    suite = arguments.vectors.iter().fold(suite, Suite::vectors);
    suite = arguments.replay.iter().fold(suite, Suite::replay);
    suite = arguments.out.iter().fold(suite, Suite::out);
    let report = run_with_bar(&suite)?;
    let json = serde_json::to_string_pretty(&report)? + "\n";
    match arguments.format {
        Format::Text => output::print(&report)?,
        Format::Json => output::print(&json)?,
        Format::Junit => output::print(report.to_junit()?)?,
    }
    if let Some(out) = &arguments.out {
        write(&out.join("report.json"), &json)?;
    }
    if let Some(file) = &arguments.write_known_failures {
        write_known_failures(file, &report)?;
    }
    if let Some(out) = &arguments.out {
        let page = name_page(out);
        match arguments.format {
            Format::Text => output::print(printable(&page) + "\n")?,
            Format::Json | Format::Junit => output::notice(&page),
        }
    }
    Ok(report.verdict.into())
}

pub(crate) fn name_page(out: &Path) -> String {
    format!("The report is a page too: {}", out.join(Report::PAGE).display())
}

impl Selection {
    /// Whether the user gave one, other than Proofrail's own reference.
    pub(crate) fn names_subject(&self) -> bool {
        let names_file = self.subject.as_ref().is_some_and(|source| source != "reference");
        self.port.is_some() || self.agent.is_some() || names_file
    }

    pub(crate) fn suite(&self) -> Result<Suite, BadInput> {
        let mut suite = match (&self.port, &self.agent, &self.subject) {
            (Some(port), ..) => Suite::port(Subject::command_line(port)?),
            (_, Some(agent), _) => Suite::agent(Subject::command_line(agent)?),
            (.., Some(source)) => {
                Suite::agent(Subject::from_file(source, std::env::current_exe()?)?)
            }
            (None, None, None) => Suite::reference(&std::env::current_exe()?.to_string_lossy()),
        };
        suite = self.only.iter().fold(suite, Suite::only);
        suite = self.require.iter().fold(suite, Suite::require);
        suite = if self.accept_gaps { suite.accept_gaps() } else { suite };
        suite = self.known_failures.iter().fold(suite, Suite::known_failures);
        suite = self.jobs.into_iter().fold(suite, Suite::jobs);
        Ok(self.timeout.into_iter().fold(suite, Suite::timeout))
    }
}

/// The bar shows only where standard error is a terminal.
pub(crate) fn progress_bar(template: &str) -> Result<ProgressBar, BadInput> {
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template(template)?);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar)
}

pub(crate) fn run_with_bar(suite: &Suite) -> Result<Report, BadInput> {
    let bar = progress_bar("{bar:30} {pos}/{len} {elapsed} {wide_msg}")?;
    let report = suite.run_with_progress(|result, total| {
        bar.set_length(total as u64);
        bar.set_message(result.id.clone());
        bar.inc(1);
    });
    bar.finish_and_clear();
    Ok(report?)
}

/// A run with errors does not know its failures, and must not replace a list from one that did.
fn write_known_failures(file: &Path, report: &Report) -> Result<(), BadInput> {
    if report.summary.error > 0 {
        output::notice(&format!("{} was not written, since some cases erred", file.display()));
        return Ok(());
    }
    write(file, &report.to_known_failures())
}

fn write(file: &Path, text: &str) -> Result<(), BadInput> {
    fs::write(file, text).map_err(|error| BadInput::at(file, error))
}
