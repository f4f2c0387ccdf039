//! The hook that makes the lattice binding: one event in, and leave to go on or a reason not to.

mod event;
mod reader;

use std::io::{self, Read};
use std::path::Path;

use proofrail_core::lattice::{self, Outcome, Reason};
use proofrail_core::store::STATE_DIR;

use self::event::{Event, Input};
use self::reader::{Note, Reader};
use super::{CONFIG_FILE, ConfigError, Host};
use crate::local::resolved;
use crate::plan::tools::{ASK_FOR_REPAIR, refusal};
use crate::plan::{definitions, running_debt};

/// What the hook says, other than "go on".
pub enum Objection {
    /// For the model. Before a tool, the call must not run.
    Block(String),
    /// For the person, at an event where a block would stop a turn or drop a message.
    Warn(String),
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("The hook's input is bad: {0}. Ask the person to check the host's hook settings.")]
    Input(String),
    #[error("The config is bad: {0}. {ASK_FOR_REPAIR}")]
    Config(#[from] ConfigError),
    #[error("{}", refusal(.0))]
    Lattice(#[from] lattice::Error),
    #[error("Failed: {0}. {ASK_FOR_REPAIR}")]
    Io(#[from] io::Error),
    #[error(
        "Refused ({}): the contract was last shown to another conversation; \
         call lattice_refresh_context",
        Reason::RefreshRequired
    )]
    ReadByAnother,
    #[error("Only the person may change {CONFIG_FILE} or {STATE_DIR}/; tell them what you need.")]
    OwnFile,
}

/// Handles the event in `input`, for the workspace in `dir`.
pub fn handle(dir: &Path, input: impl Read) -> Result<(), Objection> {
    let denial = |fault| Objection::Block(format!("The call did not run. {fault}"));
    let input = Input::read(input).map_err(|cause| denial(Fault::Input(cause)))?;
    let event = input.event().map_err(|cause| denial(Fault::Input(cause)))?;
    let note = Note::of(dir);
    follow(dir, event, &input, &note).map_err(|fault| match event {
        Event::BeforeTool => denial(fault),
        Event::AfterTool(_) => {
            Objection::Block(format!("The call's outcome was not recorded. {fault}"))
        }
        Event::Compaction | Event::Start => {
            // If this fails too, there is no store yet or none that a write could get past.
            let _ = note.set_nobody();
            Objection::Warn(fault.to_string())
        }
        _ => Objection::Warn(fault.to_string()),
    })
}

fn follow(dir: &Path, event: Event, input: &Input, note: &Note) -> Result<(), Fault> {
    let guard = || Host::open(dir).map(|host| Guard { host, input, note });
    match event {
        Event::BeforeTool => guard()?.before_tool(),
        Event::AfterTool(outcome) => guard()?.after_tool(outcome),
        Event::AfterBatch => guard()?.settle_lost_call(|call| input.lists(call)),
        // The call may be a subagent's, which works on in the background.
        Event::BetweenTurns if note.reader(&input.conversation())? == Reader::Other => Ok(()),
        Event::BetweenTurns => guard()?.settle_lost_call(|_| true),
        Event::Compaction => guard()?.void_reading(),
        Event::Start => {
            let mut guard = guard()?;
            guard.void_reading()?;
            guard.settle_lost_call(|_| true)
        }
        Event::Other => Ok(()),
    }
}

struct Guard<'a> {
    host: Host,
    input: &'a Input,
    note: &'a Note,
}

impl Guard<'_> {
    fn before_tool(&mut self) -> Result<(), Fault> {
        let tool = self.input.tool().map_err(Fault::Input)?;
        if self.guards(tool) {
            self.authorize(tool)
        } else if asks_for_reading(tool) {
            self.become_reader()
        } else if self.takes_receipt(tool) {
            self.require_own_reading()
        } else {
            Ok(())
        }
    }

    fn guards(&mut self, tool: &str) -> bool {
        self.host.workspace.lattice().config().guards(tool)
    }

    fn takes_receipt(&mut self, tool: &str) -> bool {
        let (name, intake) = (own_name(tool), self.host.workspace.lattice().config().intake);
        name.starts_with("lattice_")
            && definitions::all(intake).iter().any(|tool| {
                tool.name == name && tool.parameters["properties"].get("receipt").is_some()
            })
    }

    /// LAT-34.
    fn authorize(&mut self, tool: &str) -> Result<(), Fault> {
        let call = self.input.call().map_err(Fault::Input)?;
        let dir = self.host.workspace.dir();
        if self.input.targets().any(|target| is_own_file(dir, &target)) {
            return Err(Fault::OwnFile);
        }
        self.require_own_reading()?;
        self.host.workspace.lattice().authorize(&self.host.session, call, tool)?;
        Ok(())
    }

    fn require_own_reading(&mut self) -> Result<(), Fault> {
        match self.note.reader(&self.input.conversation())? {
            Reader::Other => Err(Fault::ReadByAnother),
            Reader::Nobody => self.void_reading(),
            Reader::Caller | Reader::Unknown => Ok(()),
        }
    }

    fn become_reader(&mut self) -> Result<(), Fault> {
        let caller = self.input.conversation();
        match self.note.reader(&caller)? {
            Reader::Caller => return Ok(()),
            Reader::Other | Reader::Nobody => self.void_reading()?,
            Reader::Unknown => {}
        }
        Ok(self.note.set(&caller)?)
    }

    fn after_tool(&mut self, outcome: Outcome) -> Result<(), Fault> {
        let tool = self.input.tool().map_err(Fault::Input)?;
        if self.guards(tool) {
            return self.report(self.input.call().map_err(Fault::Input)?, outcome);
        }
        // Another conversation became the reader meanwhile, and this call's reading may be the last.
        if (asks_for_reading(tool) || self.takes_receipt(tool))
            && self.note.reader(&self.input.conversation())? == Reader::Other
        {
            self.host.workspace.lattice().compacted(&self.host.session)?;
        }
        Ok(())
    }

    /// LAT-35. A call that was denied, settled as lost or taken over has nothing left to report.
    fn report(&mut self, call: &str, outcome: Outcome) -> Result<(), Fault> {
        match self.host.workspace.lattice().acted(&self.host.session, call, outcome) {
            Err(error) if !matches!(error.reason(), Some(Reason::NoAction | Reason::NotOpen)) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    /// No event reports a call that the person rejects or cancels, or that a crash cuts off. It may
    /// have run, so its checkpoint stays owed, but can now be made.
    fn settle_lost_call(&mut self, is_over: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let debt = running_debt(self.host.workspace.lattice(), &self.host.session)?;
        (debt.filter(|debt| is_over(&debt.call)))
            .map_or(Ok(()), |debt| self.report(&debt.call, Outcome::Unknown))
    }

    /// LAT-8.
    fn void_reading(&mut self) -> Result<(), Fault> {
        self.host.workspace.lattice().compacted(&self.host.session)?;
        Ok(self.note.clear()?)
    }
}

/// Both hosts name an MCP tool `mcp__SERVER__TOOL`.
fn own_name(tool: &str) -> &str {
    tool.rsplit("__").next().unwrap_or(tool)
}

fn asks_for_reading(tool: &str) -> bool {
    matches!(own_name(tool), "lattice_open" | "lattice_refresh_context")
}

/// One leased write to these could switch the guard off.
fn is_own_file(workspace: &Path, target: &Path) -> bool {
    let mut own = [CONFIG_FILE, STATE_DIR].into_iter().flat_map(|it| resolved(&workspace.join(it)));
    resolved(target).is_ok_and(|target| own.any(|own| target.starts_with(own)))
}
