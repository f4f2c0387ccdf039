//! The gate in both packages: kills, a crowd on a small pool, and its speed beside a DBOS step.
//!
//! The gate is not written in Rust, so `benches/gate` measures, and this holds it to the targets.

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};

use proofrail_benches::{Outcome, Targets};

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/gate");
const FAULTS: [&str; 3] =
    ["acts twice", "acts forgotten", "runs that did not finish on a pool of 10"];
/// A part of a ratio's name, the name under which the worst is published, and its limit.
const RATIOS: [(&str, &str, f64); 2] = [
    (" / DBOS", "act over a DBOS step", 1.0),
    (" on full ", "act in a full store over an empty one", 1.2),
];

fn main() -> Outcome<ExitCode> {
    let python = std::env::var("PROOFRAIL_PYTHON").unwrap_or("python3".to_owned());
    let output = Command::new(python)
        .args([PROGRAM, "kills", "pool", "speed"])
        .stderr(Stdio::inherit())
        .output()?;
    let figures: BTreeMap<String, f64> = serde_json::from_slice(&output.stdout)?;

    let mut targets = Targets::default();
    for name in FAULTS {
        targets.at_most(name, *figures.get(name).ok_or(format!("no {name}"))?, (name, 0.0));
    }
    for (what, &figure) in &figures {
        match RATIOS.iter().find(|(part, ..)| what.contains(" / ") && what.contains(part)) {
            Some(&(_, name, limit)) => targets.at_most(what, figure, (name, limit)),
            None => eprintln!("{figure:>15} {what}"),
        }
    }
    Ok(targets.finish())
}
