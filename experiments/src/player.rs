//! An arm at work on a task: an adapter, of which the reference agent is one, or a command.

use std::path::Path;

use proofrail_core::lattice::{self, params};
use proofrail_core::{Workspace, fold};
use proofrail_stage::drivers::adapter;
use proofrail_stage::lock;
use proofrail_stage::process::{Launcher, Program};
use proofrail_stage::turns::{Input, Outcome, UserMessage};
use proofrail_stage::{Agent, Journal, Setup, Stop, Trace};
use serde_json::{Map, Value, json};

use crate::arm::Arm;
use crate::experiment::Experiment;
use crate::stage::Stage;
use crate::task::OpenedLattice;

const RUN: &str = "main";
/// Clients refuse to start without a key.
const STAND_IN_KEY: &str = "none-needed";

pub(crate) enum Fault {
    /// The agent's own, so the run is scored.
    Agent(String),
    /// Every run of this arm would meet it, so none is recorded.
    SetUp(String),
}

pub(crate) struct Player<'a> {
    stage: &'a Stage,
    way: Way,
}

enum Way {
    Driven { agent: Box<Agent>, trace: Trace },
    Command { words: Vec<String>, env: Vec<(String, String)> },
}

impl<'a> Player<'a> {
    pub(crate) fn start(
        experiment: &Experiment,
        arm: &Arm,
        stage: &'a Stage,
        reference: &[String],
    ) -> Result<Self, Fault> {
        let (room, task, plan) = (&stage.proxy.room, &stage.task, &experiment.plan);
        let url = |path| format!("{}/{path}", stage.url);
        let model = stage.proxy.settings.get("model").and_then(Value::as_str).unwrap_or_default();
        let given = [
            ("OPENAI_BASE_URL", url("v1")),
            ("OPENAI_API_BASE", url("v1")),
            ("OPENAI_API_KEY", STAND_IN_KEY.to_owned()),
            ("OPENAI_MODEL", model.to_owned()),
            ("PROOFRAIL_PERSON_URL", url("person")),
            ("NO_PROXY", "127.0.0.1".to_owned()),
        ];
        let own = arm.env.iter().map(|(name, value)| (name.clone(), room.fill(value)));
        let env: Vec<_> = own.chain(given.map(|(name, value)| (name.to_owned(), value))).collect();
        let wrapped = |words| room.filled(plan.sandbox.arm.iter().chain([words]));
        if let Some(command) = &arm.command {
            return Ok(Self { stage, way: Way::Command { words: wrapped(command), env } });
        }
        if let (Some(opened), Some(_), None) = (&task.opened_lattice, &arm.lattice, &arm.adapter) {
            let failed = |error| Fault::SetUp(format!("its lattice cannot be opened: {error}"));
            open_lattice(opened, &task.name, &room.workspace()).map_err(failed)?;
        }
        let words = arm.adapter.as_ref().map_or(reference.to_vec(), wrapped);
        let window = plan.window_for(arm, task);
        let mut fold: fold::Config = arm.fold.unwrap_or_default();
        fold.window = window;
        let mut config = Map::from_iter([("fold".to_owned(), json!(fold))]);
        config.extend(arm.lattice.iter().map(|lattice| ("lattice".to_owned(), json!(lattice))));
        config.extend(task.tools.iter().map(|tools| ("offer".to_owned(), json!(tools))));
        let setup = Setup {
            dir: room.workspace(),
            url: stage.url.clone(),
            tools: stage.tools(),
            context_tokens: Some(window),
            config,
            delegate: None,
        };
        let (program, trace) = (Program::Command(room.launch(&words, &env)), Trace::default());
        let launcher = Launcher { program, trace: trace.clone(), timeout: stage.proxy.limits.time };
        let journal = Journal::new(trace.bell.clone());
        let mut agent = Box::new(Agent::new(adapter::starter(launcher), setup, journal));
        agent.start().map_err(|stop| Fault::SetUp(with_stderr(&stop, &trace)))?;
        Ok(Self { stage, way: Way::Driven { agent, trace } })
    }

    /// Gives the agent a message, and waits for its answer.
    pub(crate) fn send(&mut self, text: &str) -> Result<String, Fault> {
        let proxy = &self.stage.proxy;
        match &mut self.way {
            Way::Driven { agent, trace } => {
                let mut input = Input::from(UserMessage::new(RUN, text));
                loop {
                    let outcome = agent.give(input).and_then(|()| {
                        trace.bell.until(|| match agent.poll()? {
                            None if proxy.is_over() => Err(Stop::error("it gave no reply in time")),
                            outcome => Ok(outcome),
                        })
                    });
                    match outcome.map_err(|stop| Fault::Agent(with_stderr(&stop, trace)))? {
                        Outcome::Done(answer) => return Ok(answer),
                        Outcome::Paused(pause) => input = pause.approval().into(),
                        other => return Err(Fault::Agent(other.to_string())),
                    }
                }
            }
            Way::Command { words, env } => {
                // A new process may start a new conversation, which is no fold.
                lock(&proxy.meter).history = Default::default();
                let words: Vec<_> =
                    words.iter().map(|word| word.replace("{prompt}", text)).collect();
                let ended = proxy.room.run(&words, env, text, || proxy.is_over());
                let ended = ended.map_err(|error| Fault::SetUp(error.to_string()))?;
                match ended.failure {
                    None => Ok(ended.output.trim().to_owned()),
                    Some(failure)
                        if ended.is_unstartable && lock(&proxy.meter).seen.requests == 0 =>
                    {
                        Err(Fault::SetUp(failure))
                    }
                    Some(failure) => Err(Fault::Agent(failure)),
                }
            }
        }
    }

    /// Whether it compacted.
    pub(crate) fn compact(&mut self) -> Result<bool, Fault> {
        let Way::Driven { agent, trace } = &mut self.way else { return Ok(false) };
        agent.compact(RUN).map_err(|stop| Fault::Agent(with_stderr(&stop, trace)))
    }
}

fn with_stderr(stop: &Stop, trace: &Trace) -> String {
    format!("{stop}\n{}", trace.stderr()).trim_end().to_owned()
}

fn open_lattice(opened: &OpenedLattice, title: &str, dir: &Path) -> Result<(), lattice::Error> {
    let mut workspace = Workspace::new(dir);
    let plan = workspace.lattice();
    let OpenedLattice { objective, paths } = opened.clone();
    let open = params::Open {
        title: title.to_owned(),
        objective: objective.clone(),
        paths,
        steps: 1,
        intake: None,
    };
    let receipt = plan.open(RUN, &open)?.receipt;
    plan.add(
        RUN,
        &params::Add { receipt, parent: None, title: title.to_owned(), acceptance: objective },
    )?;
    let receipt = plan.refresh(RUN)?.receipt;
    plan.checkout(RUN, &params::Checkout { receipt, node: "n1".to_owned(), takeover: None })?;
    // The model has seen none of these readings.
    plan.compacted(RUN)
}
