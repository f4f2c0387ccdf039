//! JSON-RPC to one running subject, with strict reading of its replies.

use std::fmt;
use std::time::{Duration, Instant};

use proofrail_vectors::{Bindings, Mismatch};
use serde_json::{Value, json};

use crate::evidence::Exchange;
use crate::link::Link;
use crate::stop::{Judged, Stop, require};
use crate::text::excerpt;

/// How often a wait looks whether the subject still lives.
const TICK: Duration = Duration::from_millis(50);
const REFUSAL: i64 = 1;
const STORE_ERROR: i64 = 2;
/// How many timeouts a call may take that goes through a large store.
const BULK_TIMEOUTS: u32 = 18;

/// A well-formed reply.
#[derive(Debug, Clone)]
pub(crate) enum Reply {
    Result(Value),
    Error { code: i64, reason: Option<String>, message: String },
}

impl Reply {
    /// The result, which the case needs in order to go on.
    pub(crate) fn result(self) -> Judged<Value> {
        match self {
            Self::Result(result) => Ok(result),
            error => Err(Stop::wrong("the call did not succeed", "a result", error)),
        }
    }

    pub(crate) fn is_refusal(&self, expected: &str) -> bool {
        matches!(self, Self::Error { code: REFUSAL, reason: Some(reason), .. } if reason == expected)
    }

    pub(crate) fn is_store_error(&self, expected: &str) -> bool {
        matches!(self, Self::Error { code: STORE_ERROR, reason: Some(reason), .. } if reason == expected)
    }

    pub(crate) fn require_store_error(&self, reason: &str) -> Judged {
        let message = "the call did not give the right store error";
        require(self.is_store_error(reason), message, format_args!("error 2 {reason}"), self)
    }

    pub(crate) fn require_refusal(&self, reason: &str) -> Judged {
        let message = "the call was not refused for the right reason";
        require(self.is_refusal(reason), message, format_args!("refusal {reason}"), self)
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Result(result) => write!(formatter, "result {result}"),
            Self::Error { code: REFUSAL, reason: Some(reason), message } => {
                write!(formatter, "refusal {reason}: {message}")
            }
            Self::Error { code: STORE_ERROR, reason: Some(reason), message } => {
                write!(formatter, "error 2 {reason}: {message}")
            }
            Self::Error { code, message, .. } => write!(formatter, "error {code}: {message}"),
        }
    }
}

/// Fails the case unless `actual`, which the message calls `what`, matches a vector pattern.
pub(crate) fn require_match(
    bindings: &mut Bindings,
    what: &str,
    pattern: &Value,
    actual: Option<&Value>,
) -> Judged {
    bindings.check(pattern, actual).map_err(|mismatch| {
        let Mismatch { path, expected, actual, .. } = *mismatch;
        let actual = actual.map_or("absent".to_owned(), |actual| actual.to_string());
        Stop::wrong(format_args!("{what}{path} differs"), expected, actual)
    })
}

/// One running subject. Dropping it is a kill.
pub(crate) struct Client {
    name: String,
    link: Box<dyn Link>,
    exchange: Exchange,
    timeout: Duration,
    last_id: u64,
}

impl Client {
    pub(crate) fn new(
        name: String,
        link: Box<dyn Link>,
        exchange: Exchange,
        timeout: Duration,
    ) -> Self {
        Self { name, link, exchange, timeout, last_id: 0 }
    }

    /// Gives it far longer for each reply, as a large store or a traced process needs.
    pub(crate) fn for_bulk_work(mut self) -> Self {
        self.timeout *= BULK_TIMEOUTS;
        self
    }

    /// Ends its input and lets it exit by itself, where dropping it would kill it.
    pub(crate) fn close(mut self) {
        self.end_input();
    }

    fn end_input(&mut self) {
        self.exchange.record("harness", &self.name, b"(end of input)");
        self.link.close(self.timeout);
    }

    /// Ends its input, after which it must exit with nothing more to say.
    pub(crate) fn require_quiet_exit(mut self) -> Judged {
        self.end_input();
        match self.link.poll(TICK * 4) {
            Ok(Some(line)) => {
                self.exchange.record(&self.name, "harness", &line);
                let line = excerpt(&String::from_utf8_lossy(&line));
                Err(Stop::wrong("it wrote a line that answers no request", "nothing", line))
            }
            Ok(None) => Err(Stop::wrong("it outlived its input", "an exit", "a running process")),
            // Its output has ended.
            Err(_) => Ok(()),
        }
    }

    /// `None` for a port in this process.
    pub(crate) fn process_id(&self) -> Option<u32> {
        self.link.process_id()
    }

    /// Sends a request and waits for its reply.
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Judged<Reply> {
        self.send(method, Some(params));
        self.receive()
    }

    /// Makes a call that must succeed.
    pub(crate) fn ok(&mut self, method: &str, params: Value) -> Judged<Value> {
        match self.call(method, params)? {
            Reply::Result(result) => Ok(result),
            error => Err(Stop::wrong(format_args!("{method} did not succeed"), "a result", error)),
        }
    }

    /// Makes a call whose result must match a vector pattern.
    pub(crate) fn expect(&mut self, method: &str, params: Value, pattern: Value) -> Judged<Value> {
        let result = self.ok(method, params)?;
        let what = format!("{method}'s result");
        require_match(&mut Bindings::default(), &what, &pattern, Some(&result))?;
        Ok(result)
    }

    /// Sends a request without waiting.
    pub(crate) fn send(&mut self, method: &str, params: Option<Value>) {
        self.last_id += 1;
        let params = params.map(|params| format!(r#","params":{params}"#)).unwrap_or_default();
        let (id, method) = (self.last_id, json!(method));
        self.send_line(
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method}{params}}}"#).into(),
        );
    }

    /// Sends any bytes as a line, and gives the id of the reply with it.
    pub(crate) fn call_raw(&mut self, line: Vec<u8>) -> Judged<(Value, Reply)> {
        self.send_line(line);
        self.wait(Self::poll_any)
    }

    /// Waits for the reply to the last request.
    pub(crate) fn receive(&mut self) -> Judged<Reply> {
        self.wait(Self::poll)
    }

    /// The reply to the last request, if it comes in time.
    pub(crate) fn poll(&mut self, within: Duration) -> Judged<Option<Reply>> {
        match self.poll_any(within)? {
            Some((id, reply)) if id != self.last_id => Err(Stop::error(format_args!(
                "the subject answered request {} with id {id}: {reply}",
                self.last_id
            ))),
            heard => Ok(heard.map(|(_, reply)| reply)),
        }
    }

    /// Polls until `poll` gives something, for as long as one reply may take.
    pub(crate) fn wait<T>(
        &mut self,
        mut poll: impl FnMut(&mut Self, Duration) -> Judged<Option<T>>,
    ) -> Judged<T> {
        let started = Instant::now();
        while started.elapsed() < self.timeout {
            if let Some(heard) = poll(self, TICK)? {
                return Ok(heard);
            }
        }
        Err(Stop::error(format_args!(
            "the subject gave no reply within {} s; see that it ends each reply with LF and \
             flushes it, or raise the timeout",
            self.timeout.as_secs_f64()
        )))
    }

    fn send_line(&mut self, line: Vec<u8>) {
        self.exchange.record("harness", &self.name, &line);
        self.link.send(line);
    }

    fn poll_any(&mut self, within: Duration) -> Judged<Option<(Value, Reply)>> {
        let Some(line) = self.link.poll(within)? else { return Ok(None) };
        self.exchange.record(&self.name, "harness", &line);
        read_reply(&line).map(Some).map_err(|cause| {
            let line = excerpt(&String::from_utf8_lossy(&line));
            Stop::error(format_args!("the subject wrote a line that {cause}: {line}"))
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.exchange.record("harness", &self.name, b"(kill)");
    }
}

/// WIRE-1.
pub(crate) fn read_reply(line: &[u8]) -> Result<(Value, Reply), &'static str> {
    let mut members: serde_json::Map<String, Value> = serde_json::from_slice(line)
        .map_err(|_| "is no JSON-RPC reply (logs belong on standard error)")?;
    if members.get("jsonrpc").is_none_or(|version| version != "2.0") {
        return Err(r#"lacks jsonrpc "2.0""#);
    }
    let id = members.remove("id").ok_or("lacks an id")?;
    let reply = match (members.remove("result"), members.remove("error")) {
        (Some(result), None) => Reply::Result(result),
        (None, Some(error)) => Reply::Error {
            code: error["code"].as_i64().ok_or("lacks an integer error.code")?,
            reason: error["data"]["reason"].as_str().map(str::to_owned),
            message: error["message"].as_str().ok_or("lacks a string error.message")?.to_owned(),
        },
        _ => return Err("does not have exactly one of result and error"),
    };
    Ok((id, reply))
}
