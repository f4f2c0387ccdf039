//! The reference agent behind the agent protocol.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::path::PathBuf;

use proofrail_core::approval::{Decision, Policy, Role};
use proofrail_core::fold::{self, Mode, SEARCH_TOOL, Trigger};
use proofrail_core::rpc::{self, Params, Reply, RpcError};
use proofrail_core::{Workspace, lattice};
use proofrail_wires::{Endpoint, EndpointOptions, Wire};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::AgentError;
use crate::model::Model;
use crate::run::{Agent, Answer, Rest};
use crate::stage::{StagePerson, StageTools};
use crate::tools::{Tool, object, text};

const PROTOCOL: u32 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    protocol: u32,
    dir: PathBuf,
    model_url: String,
    tool_url: String,
    tools: Vec<Tool>,
    person_url: Option<String>,
    delegate: Option<String>,
    context_tokens: Option<u64>,
    #[serde(default)]
    config: Config,
}

#[derive(Default, Deserialize)]
struct Config {
    #[serde(default)]
    fold: fold::Config,
    lattice: Option<lattice::Config>,
    offer: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Compact {
    run: String,
}

#[derive(Deserialize)]
struct Send {
    run: String,
    text: String,
    #[serde(default)]
    policy: BTreeMap<String, Policy>,
    #[serde(default)]
    pin: bool,
}

#[derive(Deserialize)]
struct Resume {
    run: String,
    decisions: Vec<WireDecision>,
    context: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireDecision {
    call_id: String,
    approved: bool,
    note: Option<String>,
}

/// Serves the agent protocol until `input` ends. A `mode` stands over the one in `initialize`.
pub fn serve_adapter(
    input: impl BufRead,
    output: impl Write,
    mode: Option<Mode>,
) -> io::Result<()> {
    let mut agent = None;
    rpc::serve(input, output, |line| {
        rpc::answer(line, |method, params| dispatch(&mut agent, mode, method, params))
    })
}

fn dispatch(agent: &mut Option<Agent>, mode: Option<Mode>, method: &str, params: Params) -> Reply {
    let rest = match (method, agent.as_ref()) {
        ("initialize", _) => {
            *agent = Some(build(params.decode()?, mode)?);
            return Ok(identity(mode));
        }
        ("agent.send", Some(agent)) => send(agent, params.decode()?),
        ("agent.resume", Some(agent)) => resume(agent, params.decode()?),
        ("agent.compact", Some(agent)) => {
            let Compact { run } = params.decode()?;
            let folded = agent
                .hold(&run, Role::Main, None)
                .and_then(|mut run| Ok(run.fold(Trigger::Manual)? || run.fold(Trigger::Overflow)?));
            return Ok(json!({ "compacted": folded.map_err(RpcError::other)? }));
        }
        ("agent.send" | "agent.resume" | "agent.compact", None) => {
            return Err(RpcError::not_initialized());
        }
        _ => return Err(RpcError::unknown_method(method)),
    };
    rest.map(to_outcome).map_err(RpcError::other)
}

fn build(params: Initialize, mode: Option<Mode>) -> Result<Agent, RpcError> {
    if params.protocol != PROTOCOL {
        return Err(RpcError::bad_params(format_args!("protocol: only {PROTOCOL} is served")));
    }
    let Config { mut fold, lattice, offer } = params.config;
    fold.mode = mode.unwrap_or(fold.mode);
    fold.window = params.context_tokens.unwrap_or(fold.window);
    let mut unopened = Workspace::new(&params.dir);
    unopened.folds().configure(fold)?;
    unopened.lattice().configure(lattice.clone().unwrap_or_default())?;

    let options =
        EndpointOptions { url: Some(params.model_url), wire: Some(Wire::Chat), key_variable: None };
    let endpoint = Endpoint::resolve(&options, |_| None)
        .map_err(|error| RpcError::bad_params(format_args!("modelUrl: {error}")))?;
    let model =
        |name: &str| Model { endpoint: endpoint.clone(), name: name.to_owned(), max_tokens: None };
    Ok(Agent {
        model: model("agent"),
        summariser: model("summary"),
        delegate: params.delegate.map(|name| (delegate_tool(&name), model("child"))),
        dir: params.dir,
        tools: params.tools,
        toolbox: Box::new(StageTools { url: params.tool_url }),
        person: Box::new(StagePerson { url: params.person_url }),
        fold,
        lattice,
        offer,
    })
}

fn identity(mode: Option<Mode>) -> Value {
    let mut features =
        vec!["argument-caps", "compact", "delegation", "pin", "resume-context", "run-policy"];
    features.extend(mode.is_none_or(Mode::holds_summary).then_some("summaries"));
    json!({
        "protocol": PROTOCOL,
        "name": "proofrail",
        "version": env!("CARGO_PKG_VERSION"),
        "contracts": ["approval", "fold", "lattice"],
        "features": features,
        "recallTools": [SEARCH_TOOL],
    })
}

fn delegate_tool(name: &str) -> Tool {
    let description = "Hands a task to a child agent, which cannot act, and gives its answer.";
    Tool::new(name, description, object([("task", text())], []), Policy::Allow)
}

fn send(agent: &Agent, params: Send) -> Result<Rest, AgentError> {
    agent.open(&params.run, params.policy)?.send(&params.text, params.pin)
}

fn resume(agent: &Agent, params: Resume) -> Result<Rest, AgentError> {
    let mut run = agent.hold(&params.run, Role::Main, None)?;
    run.context = params.context;
    // One call is pending at a time, so a second decision is stale whatever it names.
    if params.decisions.len() > 1 {
        return Err(AgentError::StaleDecision);
    }
    for WireDecision { call_id, approved, note } in params.decisions {
        let decision = if approved { Decision::Approved } else { Decision::Refused };
        run.decide(&Answer { call_id, decision, note })?;
    }
    run.work()
}

/// All state is under `dir`, so the token carries none.
fn to_outcome(rest: Rest) -> Value {
    match rest {
        Rest::Done(text) => json!({ "status": "done", "text": text }),
        Rest::Paused(call) => {
            let pending =
                json!({ "callId": call.call_id, "name": call.name, "arguments": call.arguments });
            json!({ "status": "paused", "token": "", "pending": [pending] })
        }
    }
}
