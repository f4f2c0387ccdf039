//! A walk that starts with an import.

use serde_json::{Value, json};

use super::{EXPORT, Lattices, SESSIONS, exports, graphs, setting};
use crate::explore::Contract;
use crate::explore::action::{Action, CONFIGURE, Call};
use crate::explore::walks::Generated;

impl<'a> Lattices<'a> {
    /// Starts from an export, which gives a deep state in two steps. Flawed copies of it come first.
    pub(super) fn imported(mut self, contract: &'a Contract, config: Value) -> Generated<Self> {
        let (mut export, number) = (graphs::export(&mut self.walk.rng, &config), self.walk.number);
        if self.walk.rng.chance(45) {
            export = self.with_deltas(export)?;
            self = Self::new(contract, self.walk.rng, config.clone(), number)?;
        }
        // A flaw may leave the file valid, and then no other could be tried.
        let (mut copy, mut valid) = (self.walk.recorder.fork()?, Vec::new());
        for _ in 0..self.walk.rng.pick([6, 14, 24]) {
            let write = exports::flawed(&mut self.walk.rng, &export, &config);
            copy.take(Action::File(write.clone()))?;
            if copy.peek("import", json!({ "path": EXPORT }))?.is_null() {
                self.import(write)?;
            } else {
                valid.push(write);
                copy = self.walk.recorder.fork()?;
            }
        }
        if self.walk.rng.chance(15) {
            self.intake(SESSIONS[0], 3)?;
        }
        let rng = &mut self.walk.rng;
        let edited = rng.among(&valid).filter(|_| rng.chance(60)).cloned();
        let write = edited.unwrap_or_else(|| exports::whole(rng, &export));
        if self.walk.rng.chance(45) {
            self.import_at_the_limits(write, config)?;
        } else {
            self.import(write)?;
        }
        self.walk.calls /= 2;
        Ok(self)
    }

    /// Walks on from an export for a while, and gives an export from some revision of that.
    fn with_deltas(&mut self, export: String) -> Generated<String> {
        self.import(json!({ "write": EXPORT, "text": export }))?;
        let base = self.walk.recorder.peek("status", json!({}))?["revision"].take();
        for _ in 0..self.walk.rng.within(6..=20) {
            self.step()?;
        }
        let path = json!("moved.jsonl");
        self.walk.recorder.peek("export", json!({ "path": path, "since": base }))?;
        Ok(self.walk.recorder.read(&path).unwrap_or(export))
    }

    /// Finds the least of each limit under which the file imports. It is then refused under one
    /// less of each in turn, and imported under exactly those.
    fn import_at_the_limits(&mut self, write: Value, config: Value) -> Generated {
        self.walk.file(write)?;
        let (import, mut least) = (Call::new("import", json!({ "path": EXPORT })), json!({}));
        for name in ["maxRoots", "maxChildren", "maxDepth"] {
            let mut copy = self.walk.recorder.fork()?;
            let mut limits = config.clone();
            for limit in 1..=setting(&config, name) {
                (limits[name], least[name]) = (limit.into(), limit.into());
                copy.take(Action::Call(Call::new(CONFIGURE, limits.clone())))?;
                if copy.take(Action::Call(import.clone()))?.is_some() {
                    break;
                }
            }
            if setting(&least, name) > 1 {
                limits[name] = (setting(&least, name) - 1).into();
                self.walk.call_as_is(Call::new(CONFIGURE, limits))?;
                self.walk.call_as_is(import.clone())?;
            }
        }
        self.walk.reconfigure(least)?;
        self.walk.call_as_is(import)?;
        if self.walk.rng.chance(50) { self.walk.configure(config) } else { Ok(()) }
    }

    fn import(&mut self, write: Value) -> Generated {
        self.walk.file(write)?;
        self.walk.call_as_is(Call::new("import", json!({ "path": EXPORT }))).map(drop)
    }
}
