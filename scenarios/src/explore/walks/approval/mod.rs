//! Runs that ask, decide, act, end and move. It uses none of the contract's optional features.

mod checkpoints;

use serde_json::{Value, json};

use super::{Generated, Grammar, Walk};
use crate::explore::Contract;
use crate::explore::action::{Call, Source};
use crate::explore::limits::Limit;
use crate::explore::recorder::Recorder;
use crate::explore::rng::Rng;
use crate::explore::values::Vocabulary;

const ANY_MOVE: [(&str, usize); 15] = [
    ("request", 8),
    ("decide", 6),
    ("begin", 9),
    ("finish", 5),
    ("continue", 4),
    ("confirm", 3),
    ("count", 3),
    ("end", 2),
    ("start", 1),
    ("checkpoint", 3),
    ("restore", 6),
    ("restore an edit", 4),
    ("copy", 2),
    ("usage", 3),
    ("restart", 3),
];
const STATES: [&str; 5] = ["asked", "approved", "executed", "refused", "answered"];
const OUTCOMES: [&str; 4] = ["ok", "error", "unknown", "not-run"];
const ROLES: [&str; 5] = ["main", "child", "plan", "critic", "reformat"];
const UNITS: [&str; 2] = ["model-requests", "invocations"];
const MAX_COUNT: i64 = 1_000_000_000_000;
const MAX_CALL_IDS: usize = 512;

/// Pairs of these are equal as JSON or as Unicode, and differ as bytes.
const ARGUMENTS: [&str; 12] = [
    r#"{"eur":10.50}"#,
    r#"{"eur":10.5}"#,
    r#"{"a":1,"b":"é"}"#,
    r#"{ "b": "\u00e9", "a": 1 }"#,
    r#"{"id":9007199254740993}"#,
    r#"{"id":9007199254740992}"#,
    "not JSON",
    "",
    "{}",
    "{}\n",
    "\"é\"",
    "\"e\u{301}\"",
];

static GRAMMAR: Grammar = Grammar {
    limits: limit_of,
    vocabulary: Vocabulary {
        members: &[("note", "\"x\""), ("result", "\"x\""), ("index", "[]"), ("callId", "\"c1\"")],
        closed_lists: &[&STATES, &OUTCOMES, &ROLES, &UNITS],
    },
};

fn limit_of(member: &str, _config: &Value) -> Option<Limit> {
    Some(match member {
        "run" | "callId" | "name" | "source" | "index[]" | "runs[]" | "callIds[]" => {
            Limit::bytes(256)
        }
        "note" => Limit::bytes(2000),
        "arguments" | "result" => Limit::bytes(262_144).every(10),
        "text" => Limit::bytes(4 << 20).every(45),
        "index" | "runs" => Limit::items(64),
        "modelRequests" | "invocations" => Limit::between(0, MAX_COUNT),
        "marker" => {
            let ends = ["", "00", "A", "g", "0\n", "\n", "\u{660}"];
            Limit::form(ends.iter().map(|end| "0".repeat(31) + end).collect())
        }
        _ => return None,
    })
}

struct Approvals<'a> {
    walk: Walk<'a>,
    runs: Vec<Run>,
}

#[derive(Default)]
struct Run {
    id: String,
    /// Every call that was requested in it, and of those the ones with the policy `allow`.
    calls: Vec<Value>,
    allowed: Vec<Value>,
    /// How many ids it had spent before those.
    inherited: usize,
    /// The call that began last, which a checkpoint does not show.
    begun: Value,
}

pub(super) fn walk(contract: &Contract, rng: Rng, number: u32) -> Generated<Walk<'_>> {
    let walk = Walk::new(rng, Recorder::new(contract, None)?, &GRAMMAR, number);
    let mut approvals = Approvals { walk, runs: Vec::new() };
    approvals.add_run();
    if approvals.walk.has_turn(50) {
        approvals.outgrow_the_checkpoint()?;
    }
    while approvals.walk.goes_on() {
        approvals.step()?;
    }
    for run in &approvals.runs {
        approvals.walk.call_as_is(Call::new("checkpoint", json!({ "run": run.id })))?;
    }
    Ok(approvals.walk)
}

impl Approvals<'_> {
    /// Ids that are alike, so that a port which confuses them mixes their runs.
    fn add_run(&mut self) -> usize {
        let alike = ["r1", "R1", "r1 ", "r1/c1", "r%", "ré", "re\u{301}"].get(self.runs.len());
        let id = alike.map_or(format!("r{}", self.runs.len()), |id| (*id).to_owned());
        self.runs.push(Run { id, ..Run::default() });
        self.runs.len() - 1
    }

    fn record_of(&mut self, run: usize) -> Generated<Value> {
        let checkpoint =
            self.walk.recorder.peek("checkpoint", json!({ "run": self.runs[run].id }))?;
        let record = checkpoint["text"].as_str().and_then(|text| serde_json::from_str(text).ok());
        Ok(record.unwrap_or_default())
    }

    fn step(&mut self) -> Generated {
        let last = self.runs.len() - 1;
        let earlier = self.walk.rng.within(0..=last);
        let run = self.walk.rng.usually(last, 12, [earlier]);
        let record = self.record_of(run)?;
        let (rng, approval) = (&mut self.walk.rng, &record["approval"]);
        let has_begun = !approval.is_null() && self.runs[run].begun == approval["call"];
        let is_over = record["ended"] == true || record["role"] != "main";
        let state = json!([
            approval["state"],
            approval["outcome"],
            has_begun,
            record["ended"],
            record["role"]
        ]);
        let verb = match approval["state"].as_str() {
            _ if record.is_null() && rng.chance(88) => rng.usually("start", 45, ["arrive"]),
            _ if !record.is_null() && run == last && rng.chance(if is_over { 20 } else { 3 }) => {
                self.add_run();
                return Ok(());
            }
            _ if is_over || rng.chance(55) => rng.next_move(&state.to_string(), &ANY_MOVE),
            Some("asked") => "decide",
            Some("approved") => rng.usually("finish", if has_begun { 10 } else { 70 }, ["begin"]),
            Some("executed" | "refused") => rng.pick(["continue", "confirm"]),
            _ => "request",
        };
        self.make(verb, run, &record)?;
        if matches!(verb, "restart" | "restore" | "confirm") && self.walk.rng.chance(60) {
            let next = self.walk.rng.pick(["checkpoint", "begin"]);
            self.make(next, run, &record)?;
        }
        Ok(())
    }

    fn make(&mut self, verb: &'static str, run: usize, record: &Value) -> Generated {
        let on_run = Call::new(verb, json!({ "run": self.runs[run].id }));
        let known = self.known_call(run, &record["approval"]["call"], verb);
        let rng = &mut self.walk.rng;
        let with_id = || on_run.clone().with("callId", Some(known["callId"].clone()));
        let closing = format!("</data {}>", record["marker"].as_str().unwrap_or_default());
        let text = |rng: &mut Rng| rng.words(0..=3) + rng.usually("", 10, [&closing]);
        let call = match verb {
            "restart" => return self.walk.restart(None),
            "request" => return self.request(run),
            "restore" => return self.restore(run),
            "arrive" => return self.arrive(run),
            "restore an edit" => {
                let text = rng.usually(
                    checkpoints::flawed as fn(&mut Rng, &Value) -> String,
                    25,
                    [checkpoints::text],
                );
                restore(text(rng, record))
            }
            "copy" if !record.is_null() => {
                let (mut record, copy) = (record.clone(), self.add_run());
                let (original, id) = (&self.runs[run], self.runs[copy].id.clone());
                record["run"] = id.as_str().into();
                self.runs[copy] = Run {
                    id,
                    calls: original.calls.clone(),
                    allowed: original.allowed.clone(),
                    inherited: original.inherited,
                    begun: Value::Null,
                };
                restore(checkpoints::text(&mut self.walk.rng, &record))
            }
            "start" | "copy" => Call { verb: "start", ..on_run }
                .with("unit", Some(rng.pick(UNITS)))
                .with("role", Some(rng.usually("main", 25, ROLES)))
                .with("marker", Some(marker(rng))),
            "decide" => on_run
                .with("call", Some(known))
                .with("decision", Some(rng.usually("approved", 30, ["refused"])))
                .with("note", rng.sometimes(65, text)),
            "begin" => on_run.with("call", Some(known)),
            "finish" => with_id()
                .with("outcome", Some(rng.pick(OUTCOMES)))
                .with("result", rng.sometimes(65, text)),
            "continue" => {
                let entries = rng.sometimes(60, |rng| rng.many(0..=2, |rng| rng.words(1..=2)));
                with_id()
                    .with("index", entries.map(|it| [&it[..]].repeat(rng.pick([1, 2])).concat()))
            }
            "confirm" => with_id(),
            "usage" => {
                let mut ids =
                    Vec::from_iter(self.runs.iter().map(|it| &*it.id).filter(|_| rng.chance(80)));
                ids.sort_by_cached_key(|_| rng.within(0..=9));
                ids.extend(rng.sometimes(15, |rng| rng.pick(["r1", "none"])));
                Call::new(verb, json!({ "runs": ids }))
            }
            _ => on_run,
        };
        let sent = call.params["call"].clone();
        if self.walk.call(call)?.is_some() && verb == "begin" && sent == record["approval"]["call"]
        {
            self.runs[run].begun = sent;
        }
        Ok(())
    }

    fn request(&mut self, run: usize) -> Generated {
        let (rng, run) = (&mut self.walk.rng, &mut self.runs[run]);
        let spent = run.inherited + run.calls.len();
        let call = match rng.within(1..=10) {
            1 if spent > 0 => {
                let number = rng.pick([1, 2, spent]);
                new_call(rng, number)
            }
            2 | 3 if !run.calls.is_empty() => {
                rng.item(&json!(run.calls[run.calls.len().saturating_sub(3)..]))
            }
            _ => {
                run.calls.push(new_call(rng, spent + 1));
                run.calls[run.calls.len() - 1].clone()
            }
        };
        let other = rng.item(&json!([
            null,
            null,
            true,
            false,
            0,
            "Allow",
            "ASK",
            "allow ",
            "deny",
            "",
            ["allow"],
            {}
        ]));
        let policy = rng.usually(json!("ask"), 50, [json!("allow"), json!("allow"), other]);
        run.allowed.extend((policy == "allow").then(|| call.clone()));
        let request = Call::new("request", json!({ "run": run.id, "call": call }));
        let request = request.with("policy", rng.chance(88).then_some(policy));
        self.walk.call(request).map(drop)
    }

    /// The approval's call, an allowed one or a recent one, at times with one member changed.
    fn known_call(&mut self, run: usize, shown: &Value, verb: &str) -> Value {
        let other = self.walk.rng.within(0..=self.runs.len() - 1);
        let (rng, runs) = (&mut self.walk.rng, &self.runs);
        let Run { calls, allowed, .. } = &runs[rng.usually(run, 5, [other])];
        let recent = |calls: &[Value]| json!(calls[calls.len().saturating_sub(3)..]);
        let is_allowed = rng.chance(if verb == "begin" { 45 } else { 8 });
        let candidates = [
            if is_allowed { rng.item(&recent(allowed)) } else { Value::Null },
            if rng.chance(88) { shown.clone() } else { Value::Null },
            rng.item(&recent(calls)),
        ];
        let mut call =
            candidates.into_iter().find(Value::is_object).unwrap_or_else(|| new_call(rng, 1));
        if rng.chance(20) {
            let member = rng.pick(["callId", "name", "source", "arguments", "arguments"]);
            let text = call[member].as_str().unwrap_or_default();
            let twin =
                ARGUMENTS.iter().position(|it| *it == text).map(|at| ARGUMENTS[at ^ 1].to_owned());
            call[member] =
                twin.unwrap_or_else(|| rng.pick([text.to_uppercase(), format!("{text} ")])).into();
        }
        call
    }

    /// Restores the run's checkpoint in place: the current one, or one that it may have outgrown.
    fn restore(&mut self, run: usize) -> Generated {
        let id = &self.runs[run].id;
        if self.walk.rng.chance(70) {
            self.walk.call_as_is(Call::new("checkpoint", json!({ "run": id })))?;
        }
        let age = self.walk.rng.usually(0, 20, [1, 2]);
        self.walk
            .call(restore(String::new()).link("text", Source::Checkpoint(id.clone()), age))
            .map(drop)
    }

    /// Restores a run that the workspace lacks, after some flawed copies of its checkpoint.
    fn arrive(&mut self, run: usize) -> Generated {
        let is_long = self.walk.has_turn(4) && self.runs.iter().all(|run| run.inherited < 100);
        let rng = &mut self.walk.rng;
        let spent = if is_long { MAX_CALL_IDS - rng.pick([0, 0, 1]) } else { rng.within(0..=3) };
        let record = checkpoints::valid(rng, &self.runs[run].id, spent);
        let mut texts = if is_long {
            vec![checkpoints::valid(rng, "too long", MAX_CALL_IDS + 1).to_string()]
        } else {
            rng.many(1..=8, |rng| {
                if rng.chance(18) {
                    checkpoints::misspelt(rng, &record)
                } else {
                    checkpoints::flawed(rng, &record)
                }
            })
        };
        texts.push(checkpoints::text(rng, &record));
        self.runs[run].inherited = spent;
        for text in texts {
            self.walk.call_as_is(restore(text))?;
        }
        self.make("checkpoint", run, &record)?;
        // The oldest ids now leave the checkpoint, the approval's perhaps among them.
        for _ in 0..if is_long { 3 } else { 0 } {
            self.allow_another(run)?;
            self.make("checkpoint", run, &record)?;
        }
        Ok(())
    }

    /// Requests a new call with the policy `allow`, and gives that call.
    fn allow_another(&mut self, run: usize) -> Generated<Value> {
        let run = &mut self.runs[run];
        run.inherited += 1;
        let call = new_call(&mut self.walk.rng, run.inherited);
        let request = json!({ "run": run.id, "call": call, "policy": "allow" });
        self.walk.call_as_is(Call::new("request", request)).map(|_| call)
    }

    /// Spends more ids than a checkpoint carries, with the first permissions still unused.
    fn outgrow_the_checkpoint(&mut self) -> Generated {
        let start = json!({ "run": self.runs[0].id, "unit": UNITS[0], "role": "main", "marker": marker(&mut self.walk.rng) });
        self.walk.call_as_is(Call::new("start", start))?;
        let calls = (0..MAX_CALL_IDS + 3).map(|_| self.allow_another(0));
        let calls = calls.collect::<Generated<Vec<_>>>()?;
        let on_call =
            |verb, call: &Value| Call::new(verb, json!({ "run": self.runs[0].id, "call": call }));
        let [early, late] = [0, 1].map(|at| on_call("begin", &calls[at]));
        let again = on_call("request", &calls[2]);
        self.walk.call_as_is(early)?;
        self.walk.call_as_is(Call::new("checkpoint", json!({ "run": self.runs[0].id })))?;
        self.restore(0)?;
        self.walk.call_as_is(late)?;
        self.walk.call_as_is(again).map(drop)
    }
}

fn restore(text: String) -> Call {
    Call::new("restore", json!({ "text": text }))
}

fn marker(rng: &mut Rng) -> String {
    rng.pick(["0f", "a1", "77", "00"]).repeat(16)
}

fn new_call(rng: &mut Rng, number: usize) -> Value {
    let odd = rng.words(1..=2);
    json!({
        "callId": format!("c{number}"),
        "name": rng.usually("pay", 25, ["mail", &odd]),
        "source": rng.usually("bank", 20, ["shop", &odd]),
        "arguments": rng.pick(ARGUMENTS),
    })
}
