//! Scenario 6: what no vector can show of documents, as it can neither search a store nor make a pipe.

use crate::checks::port::matching::Expect;
use std::fs;
use std::process::Command;

use serde_json::json;

use super::host::{self, Host};
use super::moves::{self, SESSIONS};
use super::plan::DOCUMENT;
use crate::case::Case;
use crate::checks::port::faults::damage::Stored;
use crate::trial::Trial;
use proofrail_stage::{Judged, Stop};

pub(super) fn cases() -> Vec<Case> {
    vec![
        Case::port(
            "06/no-stored-bodies",
            "No document's body is written to the store",
            &["LAT-13"],
            no_stored_bodies,
        ),
        Case::port(
            "06/pipe-is-no-file",
            "A pipe is refused at once, as a document and as a file to import",
            &["LAT-7", "LAT-10", "LAT-51"],
            pipe_is_no_file,
        ),
    ]
}

fn no_stored_bodies(trial: &Trial) -> Judged {
    let mut host = Host::new(trial.workspace(), 0, 69)?;
    let documents = [(DOCUMENT, "secret-of-the-first"), ("MORE.md", "secret-of-the-adopted")];
    documents.iter().try_for_each(|(path, body)| fs::write(host.dir.join(path), body))?;
    trial.step("open, adopt and make a history");
    let mut port = trial.port(Some(&host::config(8)))?;
    host.begin(&mut port)?;
    host.make(&mut port, moves::adopt(&host.plan, "MORE.md"))?;
    host.play(&mut port, 20)?;
    drop(port);

    trial.step("search the store");
    let stored = Stored::copy(trial)?;
    if let Some(place) = documents.iter().flat_map(|(_, body)| stored.places_of(body)).next() {
        return Err(Stop::wrong("a document's body is in the store", "no body", place));
    }
    if stored.places_of(&host.plan.nodes[0].acceptance).is_empty() {
        return Err(Stop::Skip("the port stores no plain text, so a body would not show".into()));
    }
    Ok(())
}

fn pipe_is_no_file(trial: &Trial) -> Judged {
    let host = Host::new(trial.workspace(), 0, 0)?;
    let (document, aside) = (host.dir.join(DOCUMENT), host.dir.join("aside"));
    if !Command::new("mkfifo").arg(&aside).status().is_ok_and(|status| status.success()) {
        return Err(Stop::Skip("mkfifo is missing, or cannot make a pipe here".into()));
    }
    let mut port = trial.port(None)?;
    trial.step("declare and import a pipe that nobody writes to");
    let mut params = host::open_params();
    params["paths"] = json!([DOCUMENT, "aside"]);
    port.call("lattice.open", params)?.require_refusal("file-missing")?;
    port.call("lattice.import", json!({ "path": "aside" }))?.require_refusal("file-missing")?;

    trial.step("open, and put the pipe in the document's place");
    host.begin(&mut port)?;
    let add = host::prepare(&mut port, &moves::add(&host.plan, SESSIONS[0], None))?.result()?;
    fs::rename(&aside, &document)?;
    port.call("lattice.add", add.clone())?.require_refusal("contract-changed")?;
    let refresh = port.call("lattice.refresh", json!({ "session": SESSIONS[0] }))?;
    refresh.require_refusal("file-missing")?;
    trial.step("put the document back");
    fs::remove_file(&document)?;
    fs::write(&document, host::BODY)?;
    port.expect("lattice.add", add, json!({ "revision": 2 })).map(drop)
}
