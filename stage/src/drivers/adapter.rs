//! The driver for Proofrail's own agent protocol.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Driver, Starter};
use crate::identity::{Ability, Greeting};
use crate::process::{Connection, Launcher};
use crate::rpc::{Client, Reply};
use crate::setup::{PROTOCOL, Setup};
use crate::stop::{Judged, Stop};
use crate::turns::{Input, Outcome, Pause, Pending};

const ABILITIES: [Ability; 6] = [
    Ability::Policies,
    Ability::DurablePauses,
    Ability::Notes,
    Ability::Restore,
    Ability::Window,
    Ability::Rejections,
];

struct Adapter {
    client: Client,
    greeting: Greeting,
    /// The run that the request in flight is for.
    run: String,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Status {
    Done { text: String },
    Paused { token: String, pending: Vec<Pending> },
}

/// Starts what `launcher` starts as an adapter.
pub fn starter(launcher: Launcher) -> Starter {
    Arc::new(move |setup| {
        let mut client = Client::new(launcher.start("subject")?);
        let result = client.ok("initialize", initialize_params(setup))?;
        let greeting = Greeting::read(&result, ABILITIES.to_vec())?;
        Ok(Box::new(Adapter { client, greeting, run: String::new() }))
    })
}

fn initialize_params(setup: &Setup) -> Value {
    let Setup { dir, url, tools, context_tokens, config, delegate } = setup;
    let mut params = json!({
        "protocol": PROTOCOL,
        "dir": dir.to_string_lossy(),
        "modelUrl": format!("{url}/v1"),
        "toolUrl": format!("{url}/tools"),
        "personUrl": format!("{url}/person"),
        "tools": tools,
    });
    let optional = [
        ("contextTokens", json!(context_tokens)),
        ("config", json!((!config.is_empty()).then_some(config))),
        ("delegate", json!(delegate)),
    ];
    for (name, value) in optional.into_iter().filter(|(_, value)| !value.is_null()) {
        params[name] = value;
    }
    params
}

impl Driver for Adapter {
    fn greeting(&self) -> &Greeting {
        &self.greeting
    }

    fn give(&mut self, input: &Input) -> Judged {
        input.run().clone_into(&mut self.run);
        match input {
            Input::Send(message) => self.client.send("agent.send", Some(json!(message))),
            Input::Resume(resume) => self.client.send("agent.resume", Some(json!(resume))),
            Input::Cancel(_) => return Err(Stop::skip(Ability::Cancel.lack())),
        }
        Ok(())
    }

    fn poll(&mut self) -> Judged<Option<Outcome>> {
        self.client.poll(Duration::ZERO)?.map(|reply| read_outcome(&self.run, reply)).transpose()
    }

    fn compact(&mut self, run: &str) -> Judged<bool> {
        if !self.greeting.identity.declares("compact") {
            return Ok(false);
        }
        Ok(self.client.ok("agent.compact", json!({ "run": run }))?["compacted"] == true)
    }

    fn connection(&self) -> &Connection {
        self.client.connection()
    }
}

fn read_outcome(run: &str, reply: Reply) -> Judged<Outcome> {
    let Reply::Result(result) = &reply else { return Ok(Outcome::Error(reply.to_string())) };
    let nonsense = |cause: &dyn std::fmt::Display| {
        Stop::error(format_args!("the subject's result is no outcome ({cause}): {result}"))
    };
    match Status::deserialize(result).map_err(|error| nonsense(&error))? {
        Status::Done { text } => Ok(Outcome::Done(text)),
        Status::Paused { pending, .. } if pending.is_empty() => {
            Err(nonsense(&"nothing is pending"))
        }
        Status::Paused { token, pending } => {
            Ok(Outcome::Paused(Pause { run: run.to_owned(), token, pending }))
        }
    }
}
