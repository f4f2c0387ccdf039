//! `proofrail explore`: generated sequences for a port, and generated histories for an agent.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use proofrail_render::text::printable;
use proofrail_scenarios::explore::agent::{DEFAULT_HISTORIES, Search};
use proofrail_scenarios::explore::{DEFAULT_SEQUENCES, Explorer};
use proofrail_scenarios::{Subject, Suite};

use crate::check::{name_page, parse_timeout, progress_bar};
use crate::exit::Ending;
use crate::output;

pub(crate) const EXIT_STATUSES: &str = "Exit status: 0 nothing found; 1 a fault, or the subject \
    does not work; 2 bad usage or input; 3 nothing could be explored.";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("who").required(true))]
pub(crate) struct Arguments {
    /// A port's command, as one string
    #[arg(long, value_name = "CMD", group = "who")]
    port: Option<String>,
    /// An agent adapter's command, as one string
    #[arg(long, value_name = "CMD", group = "who")]
    agent: Option<String>,
    /// An agent or app as it is shipped: a subject file, or a shipped one's name
    #[arg(long, value_name = "FILE|NAME", group = "who")]
    subject: Option<String>,
    /// Decides the sequences: the same seed gives the same ones
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many sequences each contract of a port gets, or how many histories an agent gets
    /// [default: 60 for a port, 200 for an agent]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sequences: Option<u32>,
    /// Explore this contract, which the port must claim; may be repeated [default: all it claims]
    #[arg(long, value_name = "CONTRACT", conflicts_with_all = ["agent", "subject"])]
    contract: Vec<String>,
    /// Go on after an agent's first fault, and report each different one
    #[arg(long, conflicts_with = "port")]
    keep_going: bool,
    /// How many of an agent's histories run at once [default: as for `check`]
    #[arg(long, value_name = "N", conflicts_with = "port")]
    jobs: Option<NonZero<usize>>,
    /// The longest wait for one reply [default: 10 for a port, 20 for an adapter, 60 for a subject]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Save each finding here, for `check --vectors` or `check --replay`, and for an agent its
    /// timeline [default: print it]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run(arguments: Arguments) -> Ending {
    let bar = progress_bar("{spinner} {pos} {elapsed} {wide_msg}")?;
    let progress = |doing: &str| {
        bar.set_message(doing.to_owned());
        bar.inc(1);
    };
    let Arguments {
        port, agent, subject, seed, sequences, contract: contracts, timeout, out, ..
    } = arguments;
    if let Some(port) = port {
        let (subject, sequences) =
            (Subject::command_line(&port)?, sequences.unwrap_or(DEFAULT_SEQUENCES));
        let exploration =
            Explorer { subject, seed, sequences, contracts, timeout, out }.run(progress);
        bar.finish_and_clear();
        let exploration = exploration?;
        output::print(&exploration)?;
        return Ok(exploration.verdict().into());
    }
    let mut suite = Suite::agent(match agent {
        Some(agent) => Subject::command_line(&agent)?,
        None => Subject::from_file(&subject.unwrap_or_default(), std::env::current_exe()?)?,
    });
    suite = timeout.into_iter().fold(suite, Suite::timeout);
    suite = arguments.jobs.into_iter().fold(suite, Suite::jobs);
    suite = out.iter().fold(suite, Suite::out);
    let histories = sequences.unwrap_or(DEFAULT_HISTORIES);
    let exploration =
        Search { seed, histories, keeps_going: arguments.keep_going }.run(&suite, progress);
    bar.finish_and_clear();
    let exploration = exploration?;
    output::print(&exploration)?;
    out.iter().try_for_each(|out| output::print(printable(&name_page(out)) + "\n"))?;
    Ok(exploration.report.verdict.into())
}
