//! Plans that grow, are leased, worked on, completed and reframed, while their documents change.

mod calls;
mod files;

use serde_json::{Value, json};

use super::{Taken, Walk};
use crate::explore::Contract;
use crate::explore::action::Call;
use crate::explore::dice::Dice;

const PLANNING: [(&str, usize); 7] = [
    ("add", 5),
    ("split", 5),
    ("update", 4),
    ("archive", 5),
    ("checkout", 9),
    ("adopt", 2),
    ("reframe", 2),
];
const WORKING: [(&str, usize); 5] =
    [("authorize", 6), ("acted", 1), ("checkpoint", 5), ("release", 2), ("takeover", 2)];
const ASIDES: [(&str, usize); 10] = [
    ("status", 12),
    ("refresh", 3),
    ("compacted", 4),
    ("change", 6),
    ("restart", 3),
    ("export", 2),
    ("verify", 2),
    ("intake", 1),
    ("open", 1),
    ("import", 1),
];
const SESSIONS: [&str; 2] = ["s1", "s2"];
const EXPORT: &str = "plan.jsonl";

struct Lattices<'a> {
    walk: Walk<'a>,
    config: Value,
    /// The reference's `status` before this move, or null while nothing is open.
    status: Value,
    /// The session that had a reading last, and at which revision.
    read: Option<(String, Value)>,
    /// How many readings in a row found the contract unreadable.
    failed_readings: usize,
}

pub(super) fn walk(contract: &Contract, mut dice: Dice) -> Taken<Walk<'_>> {
    let config = config(&mut dice);
    let mut lattices = Lattices::new(contract, dice, config)?;
    if lattices.walk.dice.chance(30) {
        lattices = lattices.moved(contract)?;
    }
    while lattices.walk.goes_on() {
        lattices.step()?;
    }
    lattices.walk.call(Call::new("status", json!({})))?;
    lattices.walk.call(Call::new("export", json!({ "path": "last.jsonl" })))?;
    Ok(lattices.walk)
}

fn config(dice: &mut Dice) -> Value {
    let intake = dice.pick(["off", "off", "adaptive", "adaptive", "guided"]);
    let budget = if intake == "off" { dice.within(13..=200) } else { dice.within(250..=520) };
    let members = vec![
        ("intake", 100, intake.into()),
        ("stepThreshold", 70, dice.within(2..=4).into()),
        ("maxRoots", 50, dice.pick([1, 3, 12]).into()),
        ("maxChildren", 50, dice.pick([2, 3, 12, 12]).into()),
        ("maxDepth", 20, dice.within(1..=3).into()),
        ("maxContractBytes", 40, budget.into()),
        ("snapshotEvery", 50, dice.within(1..=5).into()),
        ("maxTextBytes", 15, dice.within(30..=200).into()),
        ("maxListItems", 15, dice.within(2..=4).into()),
        ("strictBash", 30, true.into()),
        ("guardedTools", 10, json!(["write", "Write"])),
    ];
    dice.some_of(members)
}

impl<'a> Lattices<'a> {
    fn new(contract: &'a Contract, dice: Dice, config: Value) -> Taken<Self> {
        let mut walk = Walk::new(contract, dice, Some(config.clone()))?;
        walk.file(files::spec())?;
        Ok(Self { walk, config, status: Value::Null, read: None, failed_readings: 0 })
    }

    /// Walks for a while, and starts anew from the export: a deep state in two steps.
    fn moved(mut self, contract: &'a Contract) -> Taken<Self> {
        for _ in 0..self.walk.dice.within(5..=35) {
            self.step()?;
        }
        let (since, path) = (self.any_revision(), json!("moved.jsonl"));
        self.walk.recorder.peek("export", json!({ "path": path, "since": since }))?;
        let export = self.walk.recorder.read(&path).ok();
        let mut next = Self::new(contract, self.walk.dice, self.config)?;
        let Some(export) = export else { return Ok(next) };
        let mut texts = next.walk.dice.many(0..=4, |dice| files::edited(dice, &export));
        texts.push(export);
        for text in texts {
            next.walk.file(json!({ "write": EXPORT, "text": text }))?;
            if next.walk.call(Call::new("import", json!({ "path": EXPORT })))?.is_some() {
                break;
            }
        }
        Ok(next)
    }

    fn step(&mut self) -> Taken {
        self.status = self.walk.recorder.peek("status", json!({ "maxNodes": 64 }))?;
        let (dice, lease) = (&mut self.walk.dice, &self.status["lease"]);
        let holder = SESSIONS.into_iter().find(|session| lease["session"] == *session);
        let session = dice.mostly(holder.unwrap_or(SESSIONS[0]), 20, SESSIONS);
        let verb = match lease["debt"]["outcome"].as_str() {
            _ if self.status.is_null() && dice.chance(85) => "open",
            _ if dice.chance(25) => dice.lean(&ASIDES),
            Some("running") if dice.chance(60) => "acted",
            _ if lease.is_object() != dice.chance(8) => dice.lean(&WORKING),
            _ if self.status["total"] == 0 && dice.chance(80) => "add",
            _ => dice.lean(&PLANNING),
        };
        match verb {
            "change" => {
                let step = files::change(dice);
                self.read.take_if(|_| dice.chance(30));
                self.walk.file(step)
            }
            "restart" => {
                let next = dice.sometimes(20, config);
                self.config = next.clone().unwrap_or(self.config.take());
                self.walk.restart(next)
            }
            "intake" => self.intake(session, 3),
            "open" => self.open(session),
            "refresh" => self.refresh(session),
            "status" | "compacted" | "export" | "import" | "verify" | "acted" | "authorize" => {
                self.host_call(verb, session)
            }
            _ => self.change(verb, session),
        }
    }

    fn call(&mut self, call: Call) -> Taken<Option<Value>> {
        let session = call.params["session"].as_str().unwrap_or_default().to_owned();
        let result = self.walk.call(call)?;
        if let Some(reading) = result.as_ref().filter(|result| result.get("receipt").is_some()) {
            self.read = Some((session, reading["revision"].clone()));
        }
        Ok(result)
    }

    /// A contract that cannot be read would stop the walk, so it is soon repaired.
    fn refresh(&mut self, session: &str) -> Taken {
        let reading = self.call(Call::new("refresh", json!({ "session": session })))?;
        let is_broken = reading.is_none_or(|reading| reading.get("fault").is_some());
        self.failed_readings = if is_broken { self.failed_readings + 1 } else { 0 };
        if is_broken && self.walk.dice.chance(70) {
            self.walk.file(files::spec())?;
            if self.failed_readings > 1 {
                files::emptied().try_for_each(|step| self.walk.file(step))?;
            }
            self.read = None;
        }
        Ok(())
    }
}
