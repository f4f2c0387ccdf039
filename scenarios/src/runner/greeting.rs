//! The smoke test: who a subject says it is, and whether it works at all.

use proofrail_stage::{Greeting, Judged};
use serde_json::json;

use crate::case::Seam;
use crate::checks::agent::rig::Rig;
use crate::trial::{Trial, initialize_params};

/// Asks for the least that every subject on the seam can do, so that a broken adapter is reported
/// once and is no verdict on the runtime behind it.
pub(super) fn greet(seam: Seam, trial: &Trial) -> Judged<Greeting> {
    trial.step("initialize");
    match seam {
        Seam::Port => greet_port(trial),
        Seam::Agent => greet_agent(trial),
    }
}

fn greet_port(trial: &Trial) -> Judged<Greeting> {
    let mut port = trial.start()?;
    let params = initialize_params(trial.workspace(), None);
    let greeting = Greeting::read(&port.ok("initialize", params)?, Vec::new())?;
    // Any reply will do: whether it is right is for the vectors to say.
    trial.step("a second request");
    port.call("digest.json", json!({ "text": "0" }))?;
    Ok(greeting)
}

fn greet_agent(trial: &Trial) -> Judged<Greeting> {
    let mut rig = Rig::new(trial)?;
    let greeting = rig.agent.start()?.clone();
    if !greeting.identity.claims_nothing() {
        trial.step("a first message, which the model answers with text");
        rig.send("hello", "Hello.")?.done()?;
        rig.record().last_request()?;
    }
    Ok(greeting)
}
