//! `proofrail context replay`: recorded conversations through each mode.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use proofrail_replay::{Closure, Prices, Settings};

use super::Format;
use crate::exit::{Ending, Exit};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// OpenAI message lists, tau-bench results or DeepSeek Harness logs, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The model's window
    #[arg(long, value_name = "TOKENS", default_value_t = Settings::default().window)]
    window: u64,
    /// A price profile in JSON [default: the built-in one, which the report names]
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// A summary's length, in percent of what it replaces, up to the mode's limit
    #[arg(long, value_name = "N", default_value_t = Settings::default().summary_percent)]
    summary_percent: u64,
    /// The form of the report on standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub(super) fn run(arguments: Arguments) -> Ending {
    let mut settings = Settings::default();
    settings.window = arguments.window;
    settings.summary_percent = arguments.summary_percent;
    let prices = match &arguments.prices {
        Some(file) => Prices::read(file)?,
        None => Prices::built_in()?,
    };
    let style = ProgressStyle::with_template("{pos} conversations replayed, {elapsed}")?;
    let bar = ProgressBar::no_length().with_style(style);
    let report = proofrail_replay::run(&arguments.paths, settings, prices, || bar.inc(1));
    bar.finish_and_clear();
    let report = report?;
    arguments.format.print(&report, &report)?;
    Ok(match report.closure {
        Closure::Held => Exit::Success,
        Closure::NothingFolded => Exit::NothingJudged,
        _ => Exit::Failed,
    })
}
