//! The params of each lattice call in a walk: mostly right for the state, at times not.

use serde_json::json;

use super::files::{self, SPEC};
use super::{EXPORT, Lattices, SESSIONS};
use crate::checks::agent::FRAMING_LISTS;
use crate::explore::action::{Call, Memo};
use crate::explore::dice::Dice;
use crate::explore::walks::Taken;

impl Lattices<'_> {
    pub(super) fn open(&mut self, session: &str) -> Taken {
        let session = self.walk.dice.mostly(session, 50, SESSIONS);
        let steps = self.walk.dice.mostly(1, 40, [2, 3, 7, 8]);
        let uses_intake =
            self.walk.dice.chance(if self.config["intake"] == "off" { 5 } else { 45 });
        if uses_intake {
            let (whose, for_steps) =
                (self.mostly_own(session), self.walk.dice.mostly(steps, 30, [4]));
            self.intake(whose, for_steps)?;
        }
        let mut paths = self.paths(0)?;
        paths.push(SPEC);
        let (title, objective) = (text(&mut self.walk.dice), self.walk.dice.words(1..=2));
        let params = json!({ "session": session, "title": title, "objective": objective, "paths": paths, "steps": steps });
        let call = Call::new("open", params);
        let call = if uses_intake { self.with_intake(call, session) } else { call };
        if self.call(call)?.is_none() && self.status.is_null() && self.walk.dice.chance(30) {
            self.walk.file(files::spec())?;
        }
        Ok(())
    }

    /// A guided one is mostly approved next, by its digest.
    pub(super) fn intake(&mut self, session: &str, steps: usize) -> Taken {
        let dice = &mut self.walk.dice;
        let is_guided = dice.chance(if self.config["intake"] == "guided" { 90 } else { 40 });
        let mut framing =
            json!({ "request": "R", "boundary": "B", "horizon": "H", "outcome": text(dice) });
        for list in FRAMING_LISTS {
            let has_one = dice.chance(if list == "assumptions" { 92 } else { 8 });
            framing[list] = Vec::from_iter(has_one.then(|| dice.words(1..=3))).into();
        }
        let questions = Vec::from_iter((is_guided != dice.chance(5)).then(|| {
            dice.some_of(vec![("question", 100, "Why?".into()), ("answer", 92, "So.".into())])
        }));
        let policy = if is_guided { "guided" } else { "autonomous" };
        let params = json!({ "session": session, "steps": steps, "policy": policy, "framing": framing, "questions": questions });
        let draft = Call::new("intake", params);
        if self.call(draft.clone())?.is_some() && is_guided && self.walk.dice.chance(92) {
            let mut approved = draft.with("approve", Some("0".repeat(64)));
            if self.walk.dice.chance(80) {
                approved = approved.echo("approve", Memo::Intake(session.into()), 0);
            }
            self.call(approved)?;
        }
        Ok(())
    }

    /// Names the latest intake of either session, so mostly the one just made.
    fn with_intake(&mut self, call: Call, session: &str) -> Call {
        let other = SESSIONS[usize::from(session == SESSIONS[0])];
        let age = self.walk.dice.mostly(0, 8, [1, 2]);
        let call = call.with("intake", Some("none"));
        [other, session]
            .into_iter()
            .fold(call, |it, whose| it.echo("intake", Memo::Intake(whose.into()), age))
    }

    fn mostly_own<'s>(&mut self, session: &'s str) -> &'s str {
        self.walk.dice.mostly(session, 50, SESSIONS)
    }

    fn paths(&mut self, least: usize) -> Taken<Vec<&'static str>> {
        let count = least + self.walk.dice.pick([0, 0, 1]);
        let (paths, steps): (_, Vec<_>) =
            self.walk.dice.many(count..=count, files::document).into_iter().unzip();
        steps.into_iter().flatten().try_for_each(|step| self.walk.file(step))?;
        Ok(paths)
    }

    pub(super) fn any_revision(&mut self) -> usize {
        self.walk.dice.within(1..=self.status["revision"].as_u64().unwrap_or(1) as usize)
    }

    /// Mostly a listed node, at times its parent or any id at all.
    fn with_node(&mut self, call: Call, member: &'static str) -> Call {
        let dice = &mut self.walk.dice;
        let listed = self.status["nodes"].as_array().and_then(|nodes| dice.among(nodes));
        let parents = if member == "parent" || call.verb == "status" { 50 } else { 8 };
        let id = listed
            .and_then(|node| node.get(dice.mostly("id", parents, ["parent"])).or(node.get("id")));
        let id = id.filter(|_| dice.chance(92)).cloned();
        let id = id.unwrap_or_else(|| format!("n{}", dice.within(0..=6)).into());
        self.walk.recorder.memory.naming(call, member, "", id)
    }

    /// A call that takes no receipt.
    pub(super) fn host_call(&mut self, verb: &'static str, session: &str) -> Taken {
        if verb == "authorize" && self.read.is_none() && self.walk.dice.chance(70) {
            self.refresh(session)?;
        }
        let (since, dice) = (self.any_revision(), &mut self.walk.dice);
        let bare = Call::new(verb, json!({}));
        let own = Call::new(verb, json!({ "session": session }));
        let call = match verb {
            "status" => {
                let call =
                    bare.with("maxNodes", dice.sometimes(50, |dice| dice.pick([1, 1, 3, 64])));
                if dice.chance(40) { self.with_node(call, "node") } else { call }
            }
            "export" => {
                let fresh = format!("export{}.jsonl", dice.within(1..=9));
                bare.with(
                    "path",
                    Some(dice.mostly(&*fresh, 20, [SPEC, "none/x", "../x", "link.md"])),
                )
                .with("since", dice.sometimes(70, |dice| dice.mostly(since, 15, [0, 999])))
            }
            "import" => bare.with("path", Some(dice.pick([EXPORT, SPEC, "../x"]))),
            "verify" if dice.chance(60) => bare.echo("head", Memo::Head, dice.within(0..=1)),
            "verify" => bare,
            "authorize" => own
                .with("call", Some(dice.mostly("c1", 10, ["c2"])))
                .with("tool", Some(dice.mostly("write", 25, ["edit", "bash", "read", "Write"]))),
            "acted" => own
                .with("call", Some(dice.mostly("c1", 10, ["c2"])))
                .with("outcome", Some(dice.pick(["ok", "failed", "unknown", "not-run"]))),
            _ => own,
        };
        self.call(call).map(drop)
    }

    /// A call that takes a receipt, mostly after the reading that gives it.
    pub(super) fn change(&mut self, verb: &'static str, session: &str) -> Taken {
        let verb = if verb == "reframe" && self.config["intake"] == "off" {
            self.walk.dice.mostly("adopt", 10, [verb])
        } else {
            verb
        };
        let is_read = self.read == Some((session.to_owned(), self.status["revision"].clone()));
        if !is_read && self.walk.dice.chance(92) {
            self.refresh(session)?;
        }
        let (whose, age) =
            (self.walk.dice.mostly(session, 5, SESSIONS), self.walk.dice.mostly(0, 3, [1]));
        let call = Call::new(verb, json!({ "session": session, "receipt": "none" }));
        let call = self.fill(call.echo("receipt", Memo::Receipt(whose.into()), age), session)?;
        let is_refused = self.call(call)?.is_none();
        // Only a new reading shows what a refused call has left behind.
        if is_refused && ["adopt", "reframe"].contains(&verb) {
            self.refresh(session)?;
        }
        Ok(())
    }

    fn fill(&mut self, call: Call, session: &str) -> Taken<Call> {
        let dice = &mut self.walk.dice;
        let call = match call.verb {
            "adopt" => return Ok(call.with("paths", Some(self.paths(1)?))),
            "reframe" => {
                let whose = self.mostly_own(session);
                self.intake(whose, 3)?;
                return Ok(self.with_intake(call, session));
            }
            "release" => return Ok(call),
            "checkpoint" => {
                let refs = Vec::from_iter(dice.sometimes(80, |dice| dice.words(1..=1)));
                let call = call.with("summary", Some(text(dice))).with("refs", Some(refs));
                return Ok(call.with("complete", Some(dice.chance(65))));
            }
            "takeover" => {
                let holder = self.status["lease"]["session"].as_str().unwrap_or(session);
                let call = Call { verb: "checkout", ..call };
                let call = call.with("takeover", Some(dice.mostly(holder, 15, SESSIONS)));
                let leaf = self.status["lease"].get("node").filter(|_| dice.chance(90)).cloned();
                return Ok(self.walk.recorder.memory.naming(
                    call,
                    "node",
                    "",
                    leaf.unwrap_or("n1".into()),
                ));
            }
            "add" => {
                let call =
                    call.with("title", Some(text(dice))).with("acceptance", Some(text(dice)));
                let is_root = self.status["total"] == 0 || dice.chance(40);
                return Ok(if is_root { call } else { self.with_node(call, "parent") });
            }
            "split" => {
                let most = self.config["maxChildren"].as_u64().unwrap_or(5) as usize;
                let count = dice.mostly(2, 40, [3, most, most, most + 1]);
                let child = |dice: &mut Dice| json!({ "title": text(dice), "acceptance": "Done" });
                call.with("children", Some(dice.many(count..=count, child)))
            }
            "update" => {
                let is_marked = self.status["counts"]["unreconciled"] != 0;
                call.with("title", dice.sometimes(25, text))
                    .with("acceptance", dice.sometimes(20, text))
                    .with("block", dice.sometimes(35, text))
                    .with("unblock", dice.chance(25).then_some(true))
                    .with("reconcile", dice.chance(if is_marked { 90 } else { 20 }).then_some(true))
            }
            "archive" => call.with("note", Some(text(dice))),
            _ => call,
        };
        Ok(self.with_node(call, "node"))
    }
}

/// Mostly short. Some are at the edge of what `status` shows, and some far past it.
fn text(dice: &mut Dice) -> String {
    match dice.within(1..=30) {
        1 | 2 => dice.near_limit(160),
        3 => dice.near_limit(4095),
        _ => dice.words(1..=3),
    }
}
