//! Scenario 16: a port's input ends. Every other case ends in a kill.

use serde_json::json;

use crate::case::{Case, Judged, Stop};
use crate::trial::Trial;

pub(super) fn cases() -> Vec<Case> {
    let title = "At the end of its input a port writes nothing more, and exits";
    vec![Case::port("16/quiet-exit", title, &["WIRE-1"], quiet_exit)]
}

fn quiet_exit(trial: &Trial) -> Judged {
    trial.step("initialize, and make one call");
    let mut port = trial.port(None)?;
    if port.process_id().is_none() {
        return Err(Stop::Skip("a port in this process has no input to end".to_owned()));
    }
    port.ok("digest.json", json!({ "text": "0" }))?;
    trial.step("end its input");
    port.require_quiet_exit()
}
