//! Takes actions on the reference, and writes them down as a vector that expects what it answered.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use proofrail_core::port::Server;
use proofrail_vectors::Step;
use serde_json::{Value, json};

use super::action::{Action, Call, Sequence};
use super::memory::Memory;
use super::{Contract, expectation};
use crate::checks::port::vector::change_files;
use crate::error::SuiteError;
use crate::trial::initialize_params;
use proofrail_stage::process::Scratch;
use proofrail_stage::rpc::{Reply, read_reply};

const DEFAULT_SNAPSHOT_EVERY: u64 = 1024;

/// A sequence, and the vector that the reference makes of it.
#[derive(Clone)]
pub(super) struct Recording {
    pub sequence: Sequence,
    /// The vector's `config`.
    pub config: Option<Value>,
    pub steps: Vec<Value>,
    /// For each step, how many actions it takes to get there.
    pub actions_to: Vec<usize>,
}

pub(super) struct Recorder<'a> {
    contract: &'a Contract,
    reference: Server,
    workspace: PathBuf,
    config: Option<Value>,
    /// The most deltas that any process so far may have left to replay (LAT-48).
    most_replay: u64,
    /// Intake documents by digest. A Reading shows one, and no file holds it.
    intakes: HashMap<String, Value>,
    recording: Recording,
    pub memory: Memory,
    _scratch: Scratch,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(contract: &'a Contract, config: Option<Value>) -> Result<Self, SuiteError> {
        let scratch = Scratch::new().map_err(SuiteError::new)?;
        let workspace = scratch.path().join("workspace");
        fs::create_dir(&workspace).map_err(|error| SuiteError::at(&workspace, error))?;
        let whole = config.as_ref().map(|config| json!({ contract.name: config }));
        let mut recorder = Self {
            contract,
            reference: Server::default(),
            workspace,
            config: whole.clone(),
            most_replay: 0,
            intakes: HashMap::new(),
            recording: Recording {
                sequence: Sequence { config, actions: Vec::new() },
                config: whole,
                steps: Vec::new(),
                actions_to: Vec::new(),
            },
            memory: Memory::default(),
            _scratch: scratch,
        };
        recorder.start()?;
        Ok(recorder)
    }

    pub(super) fn record(
        contract: &'a Contract,
        sequence: Sequence,
    ) -> Result<Recording, SuiteError> {
        let mut recorder = Self::new(contract, sequence.config)?;
        for action in sequence.actions {
            recorder.take(action)?;
        }
        Ok(recorder.finish())
    }

    pub(super) fn finish(self) -> Recording {
        self.recording
    }

    pub(super) fn actions(&self) -> usize {
        self.recording.sequence.actions.len()
    }

    /// Gives a call's result. A change of files that cannot be made is left out.
    pub(super) fn take(&mut self, action: Action) -> Result<Option<Value>, SuiteError> {
        let mut result = None;
        match &action {
            Action::Call(call) => result = self.call(call)?,
            Action::Restart(config) => {
                let mut step = json!({ "restart": true });
                if let Some(config) = config {
                    step["config"] = json!({ self.contract.name: config });
                    self.config = Some(step["config"].clone());
                }
                self.start()?;
                self.write(step);
            }
            Action::File(step) => {
                let change = Step::parse(step.clone()).map_err(SuiteError::new)?;
                if change_files(change, &self.workspace).is_err() {
                    return Ok(None);
                }
                self.write(step.clone());
            }
        }
        self.recording.sequence.actions.push(action);
        Ok(result)
    }

    /// Asks the reference something that changes nothing, off the record. A refusal gives null.
    pub(super) fn peek(&mut self, verb: &str, params: Value) -> Result<Value, SuiteError> {
        let reply = self.ask(&format!("{}.{verb}", self.contract.name), &params)?;
        Ok(reply.result().unwrap_or_default())
    }

    /// The text of a file in the reference's workspace.
    pub(super) fn read(&self, path: &Value) -> Result<String, SuiteError> {
        let file = self.workspace.join(path.as_str().unwrap_or_default());
        fs::read_to_string(&file).map_err(|error| SuiteError::at(&file, error))
    }

    fn start(&mut self) -> Result<(), SuiteError> {
        self.reference = Server::default();
        let every = self.config.as_ref().and_then(|it| it["lattice"]["snapshotEvery"].as_u64());
        self.most_replay = self.most_replay.max(every.unwrap_or(DEFAULT_SNAPSHOT_EVERY));
        match self.ask("initialize", &initialize_params(&self.workspace, self.config.as_ref()))? {
            Reply::Result(_) => Ok(()),
            error => Err(unsound("initialize", error)),
        }
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result<Reply, SuiteError> {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let line = self.reference.reply(request.to_string().as_bytes());
        match read_reply(line.as_bytes()).map_err(|cause| unsound(method, cause))? {
            (_, error @ Reply::Error { code: 2, .. }) => Err(unsound(method, error)),
            (_, reply) => Ok(reply),
        }
    }

    fn call(&mut self, call: &Call) -> Result<Option<Value>, SuiteError> {
        let method = format!("{}.{}", self.contract.name, call.verb);
        let mut params = call.params.clone();
        let mut step = json!({ "call": method, "params": params });
        for echo in &call.echoes {
            if let Some(told) = self.memory.recall(&echo.memo, echo.age) {
                params[echo.member] = told.real.clone();
                step["params"][echo.member] = told.written.clone();
            }
        }
        let result = match self.ask(&method, &params)? {
            Reply::Result(result) => result,
            Reply::Error { code, reason, .. } => {
                match reason.filter(|_| code == 1) {
                    Some(reason) => step["refused"] = reason.into(),
                    None => step["error"] = code.into(),
                }
                self.write(step);
                return Ok(None);
            }
        };
        self.memory.learn(self.contract.name, call, &result);
        let schema = &self.contract.schema;
        let definition = schema.definition(&format!("{method}.result"));
        step["result"] = expectation::pattern(schema, vec![definition], &result);
        if self.contract.name == "lattice" {
            self.loosen(call, &result, &mut step);
        }
        self.write(step);
        if method == "lattice.export" {
            self.write(json!({ "file": params["path"], "text": self.read(&params["path"])? }));
        }
        Ok(Some(result))
    }

    /// Frees what a lattice port may choose: receipts, heads, `replay` and the wording of `text`.
    fn loosen(&mut self, call: &Call, result: &Value, step: &mut Value) {
        let pattern = &mut step["result"];
        let mut needed = expectation::needed_in_text(call.verb, result);
        if let Some(receipt) = result.get("receipt") {
            let session = call.params["session"].as_str().unwrap_or_default();
            pattern["receipt"] = self.memory.learn_receipt(session, receipt);
            needed.extend(Some(pattern["receipt"].clone()).filter(Value::is_string));
        }
        for document in result["documents"].as_array().into_iter().flatten() {
            let intake = self.intakes.get(&document["sha256"].to_string()).cloned();
            needed.extend(intake.or_else(|| self.read(&document["path"]).ok().map(Value::from)));
        }
        if result.get("text").is_some() {
            pattern["text"] = json!({ "$contains": needed });
        }
        match call.verb {
            "intake" => {
                self.intakes.insert(result["sha256"].to_string(), result["document"].clone());
            }
            "verify" => {
                pattern["head"] = self.memory.learn_head(&result["head"]);
                pattern["replay"] = json!({ "$atMost": self.most_replay });
            }
            "status" => {
                if let Some(most) = expectation::status_bytes(&call.params) {
                    step["maxBytes"] = most.into();
                }
            }
            _ => {}
        }
    }

    fn write(&mut self, step: Value) {
        self.recording.steps.push(step);
        self.recording.actions_to.push(self.actions() + 1);
    }
}

fn unsound(method: &str, cause: impl std::fmt::Display) -> SuiteError {
    SuiteError::new(format_args!("the reference could not serve {method}: {cause}"))
}

impl Recording {
    /// The text of its vector file, one step a line. It cites no rule: that takes a reader.
    pub(super) fn to_vector(&self, title: &str) -> String {
        let config = self.config.as_ref().map(|config| format!("  \"config\": {config},\n"));
        let steps = Vec::from_iter(self.steps.iter().map(|step| format!("    {step}")));
        format!(
            "{{\n  \"title\": {},\n  \"rules\": [],\n{}  \"steps\": [\n{}\n  ]\n}}\n",
            json!(title),
            config.unwrap_or_default(),
            steps.join(",\n"),
        )
    }

    /// Drops every step after the one at `index`.
    pub(super) fn end_at(&mut self, index: usize) {
        self.sequence.actions.truncate(self.actions_to[index]);
        self.steps.truncate(index + 1);
        self.actions_to.truncate(index + 1);
    }
}
