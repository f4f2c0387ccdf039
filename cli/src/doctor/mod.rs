//! `proofrail doctor`: finds what keeps the other commands from working, and says what to do.

mod endpoint;
mod finding;
mod gate;
mod subject;
mod workspace;

use std::path::PathBuf;
use std::time::Duration;

use proofrail_render::text::counted;
use proofrail_scenarios::Suite;
use serde_json::json;

use self::finding::{Finding, Status};
use crate::check::parse_timeout;
use crate::endpoint::EndpointFlags;
use crate::exit::{BadInput, Ending, Exit};
use crate::output::Format;

pub(crate) const EXIT_STATUSES: &str = "Exit status: 0 no problem was found; 1 one was; 2 bad \
    usage. With --model-url or --model, the model is sent two short requests, with the key that \
    `proofrail agent` would send.";

/// The version of what `--format json` prints.
const JSON_FORMAT: u32 = 1;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The workspace, whose config and stores are checked
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// A port's command, as one string
    #[arg(long, value_name = "CMD")]
    port: Option<String>,
    /// An agent adapter's command, as one string
    #[arg(long, value_name = "CMD")]
    agent: Option<String>,
    /// A subject file, or the name of a shipped one
    #[arg(long, value_name = "FILE|NAME")]
    subject: Option<String>,
    #[command(flatten)]
    endpoint: EndpointFlags,
    /// The model's name at that endpoint
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The longest wait for one reply [default: 10 for a port, 20 for an adapter, else 60]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// The form of the results on standard output
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

pub(crate) fn run(arguments: Arguments) -> Ending {
    let Arguments { dir, port, agent, subject, endpoint, model, timeout, format } = arguments;
    dir.read_dir().map_err(|error| BadInput::at(&dir, error))?;
    let mut findings = workspace::examine(&dir);
    findings.push(subject::examine("port", Suite::port, port.as_deref(), timeout));
    findings.push(subject::examine("agent", Suite::agent, agent.as_deref(), timeout));
    findings.extend(subject.map(|source| subject::examine_file(&source, timeout)));
    findings.extend(endpoint::examine(&endpoint, model, timeout));

    let count = |status| findings.iter().filter(|it| it.status == status).count() as u64;
    let (problems, warnings) = (count(Status::Problem), count(Status::Warning));
    let lines: String = findings.iter().map(Finding::to_string).collect();
    let total = format!("{}, {}", counted(problems, "problem"), counted(warnings, "warning"));
    let json = json!({ "format": JSON_FORMAT, "findings": findings });
    format.print(format_args!("{lines}\n{total}\n"), &json)?;
    Ok(if problems == 0 { Exit::Success } else { Exit::Failed })
}
