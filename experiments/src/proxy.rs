//! One run's way to the model: it meters every request, and holds the run to its budget.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use proofrail_core::fold::{self, clip};
use proofrail_graders::report::Cause;
use proofrail_graders::run_folder::{Seen, Stopped};
use proofrail_stage::{TICK, lock};
use serde_json::{Value, json};

use crate::arm::Settings;
use crate::endpoint::{Endpoint, Sent, wait_before};
use crate::process::Room;
use crate::wire::{self, Completion, History};

const MAX_CAUSE_BYTES: usize = 500;
const MAX_TOOL_NAMES: usize = 100;
/// A request hangs once it has taken this many times as long as any that was served, and more
/// than the same fraction of the run's time.
const HANG_FACTOR: u32 = 10;

pub(crate) struct Limits {
    pub window: u64,
    pub time: Duration,
    pub requests: u32,
    pub tokens: u64,
}

pub(crate) struct Proxy {
    pub endpoint: Arc<Endpoint>,
    pub room: Arc<Room>,
    /// With the model's name.
    pub settings: Settings,
    pub limits: Limits,
    /// The tokens of the whole experiment.
    pub spent: Arc<AtomicU64>,
    pub started: Instant,
    pub exchange: Mutex<File>,
    pub meter: Mutex<Meter>,
}

#[derive(Default)]
pub(crate) struct Meter {
    pub seen: Seen,
    pub history: History,
    pub stopped: Option<Stopped>,
    /// Why no further run should start.
    pub barred: Option<String>,
    pub served: u32,
    /// The endpoint's refusal, until it serves another request. A prompt that is too long for the
    /// plan's window is the arm's fault, and leaves none.
    pub refusal: Option<String>,
    pub is_closed: bool,
    /// Requests that are with the endpoint now.
    open: u32,
    /// When the endpoint last got a request or gave a reply.
    last_traffic: Option<Instant>,
    /// The longest that it took to serve one.
    slowest: Duration,
    /// Those of the open requests that have failed once. The clock stands while there is one.
    retrying: u32,
    retrying_since: Option<Instant>,
    /// Time that the provider's faults took, which the run is not charged.
    excused: Duration,
    /// Tokens as the budget counts them: estimated where the endpoint gives none.
    charged: u64,
}

impl Meter {
    fn stop(&mut self, stopped: impl Into<Stopped>) {
        self.stopped.get_or_insert(stopped.into());
    }
}

/// A status and a body.
pub(crate) type Reply = (StatusCode, String);

/// Clients do not retry this status.
pub(crate) fn refusal(message: &str) -> Reply {
    let error = json!({ "error": { "message": message, "type": "invalid_request_error" } });
    (StatusCode::BAD_REQUEST, error.to_string())
}

impl Proxy {
    pub(crate) fn is_over(&self) -> bool {
        let mut meter = lock(&self.meter);
        if meter.retrying == 0 && self.started.elapsed() > self.limits.time + meter.excused {
            let waited = meter.last_traffic.map(|since| since.elapsed()).unwrap_or_default();
            let patience = (meter.slowest * HANG_FACTOR).max(self.limits.time / HANG_FACTOR);
            let hangs = meter.open > 0 && (meter.served == 0 || waited > patience);
            let detail = format!("it had given no reply for {waited:.0?} when the time ran out");
            meter.stop(if hangs {
                Stopped { cause: Cause::Provider, detail }
            } else {
                Cause::Time.into()
            });
        }
        meter.stopped.is_some() || meter.is_closed
    }

    pub(crate) fn log(&self, entry: Value) {
        let line = entry.to_string();
        // Each tool's error comes by here, in the next request.
        self.room.disk.observe(&line);
        // The exchange is for people; the record does not depend on it.
        let _ = lock(&self.exchange).write_all((self.room.portable(&line) + "\n").as_bytes());
    }

    pub(crate) fn complete(&self, body: &[u8]) -> Reply {
        let Ok(mut request @ Value::Object(_)) = serde_json::from_slice(body) else {
            return refusal("the body is no JSON object");
        };
        if !self.admit(&request) {
            return refusal("the run is over");
        }
        self.log(json!({ "request": request }));
        let wants_usage = request["stream_options"]["include_usage"] == true;
        if request["stream"] == true {
            let mut options = request["stream_options"].as_object().cloned().unwrap_or_default();
            options.insert("include_usage".to_owned(), true.into());
            request["stream_options"] = options.into();
        }
        self.settings.iter().for_each(|(name, value)| request[name] = value.clone());
        let sent = self.send_with_retries(&request.to_string());
        let (status, text) = self.account(sent, body.len());
        self.log(json!({ "status": status.as_u16(), "reply": serde_json::from_str(&text).unwrap_or(json!(text)) }));
        let is_surplus = status.is_success() && wire::is_stream(&text) && !wants_usage;
        (status, if is_surplus { wire::without_usage_chunk(&text) } else { text })
    }

    fn admit(&self, request: &Value) -> bool {
        let is_over = self.is_over();
        let mut meter = lock(&self.meter);
        if meter.seen.requests >= self.limits.requests {
            meter.stop(Cause::Requests);
        } else if meter.charged >= self.limits.tokens {
            meter.stop(Cause::Tokens);
        } else if !is_over {
            meter.seen.requests += 1;
            meter.seen.unmetered += 1;
            meter.open += 1;
            meter.last_traffic = Some(Instant::now());
            meter.seen.folds += u32::from(meter.history.has_folded(request));
            return true;
        }
        false
    }

    fn send_with_retries(&self, body: &str) -> Sent {
        let mut retry = 0;
        loop {
            let started = Instant::now();
            let sent = self.endpoint.send(body);
            if matches!(sent, Sent::Served(..)) {
                let mut meter = lock(&self.meter);
                meter.slowest = meter.slowest.max(started.elapsed());
                meter.last_traffic = Some(Instant::now());
            }
            let Sent::Failed { cause, wait, is_unreachable } = &sent else { return sent };
            self.log(json!({ "failed": cause }));
            if *is_unreachable
                && !self.endpoint.has_served()
                && retry >= self.endpoint.retries.min(2)
            {
                return Sent::Barred(format!("it cannot be reached: {cause}"));
            }
            let Some(wait) = wait_before(retry, *wait).filter(|_| retry < self.endpoint.retries)
            else {
                return sent;
            };
            self.pause(started, wait);
            if self.is_over() {
                return sent;
            }
            retry += 1;
            lock(&self.meter).seen.retries += 1;
        }
    }

    /// Waits, and gives the run back the time since `failed_at`, once for requests that overlap.
    fn pause(&self, failed_at: Instant, wait: Duration) {
        let mut meter = lock(&self.meter);
        meter.retrying += 1;
        meter.retrying_since.get_or_insert(failed_at);
        drop(meter);
        let end = Instant::now() + wait;
        while Instant::now() < end && !self.is_over() {
            std::thread::sleep(TICK.min(end - Instant::now()));
        }
        let mut meter = lock(&self.meter);
        meter.retrying -= 1;
        if meter.retrying == 0 {
            let since = meter.retrying_since.take().unwrap_or(failed_at);
            meter.excused += since.elapsed();
        }
    }

    fn account(&self, sent: Sent, request_bytes: usize) -> Reply {
        let mut meter = lock(&self.meter);
        meter.open -= 1;
        let is_unmetered = matches!(sent, Sent::Served(_, Completion { tokens: None, .. }));
        meter.seen.unmetered -= u32::from(!is_unmetered);
        let cause = match sent {
            Sent::Served(text, Completion { tokens, calls }) => {
                meter.served += 1;
                meter.refusal = None;
                let estimate = fold::tokens(request_bytes + text.len());
                meter.charged =
                    meter.charged.saturating_add(tokens.map_or(estimate, |tokens| tokens.total()));
                if let Some(tokens) = tokens {
                    meter.seen.tokens.add(tokens);
                    self.spent.fetch_add(tokens.total(), Relaxed);
                }
                for name in calls {
                    let name = clip(&name, fold::MAX_NAME_BYTES);
                    if meter.seen.calls.len() < MAX_TOOL_NAMES
                        || meter.seen.calls.contains_key(name)
                    {
                        *meter.seen.calls.entry(name.to_owned()).or_default() += 1;
                    }
                }
                return (StatusCode::OK, text);
            }
            Sent::Refused(status, text) => {
                let cause = format!("{status}: {}", clip(&text, MAX_CAUSE_BYTES));
                // The estimate is rough, so only a prompt of under half the window surely fits.
                let fits = fold::tokens(request_bytes) < self.limits.window / 2;
                meter.refusal = match proofrail_wires::is_overflow(&text) {
                    false => Some(cause),
                    true if fits => {
                        Some(format!("its context is below the plan's `window`: {cause}"))
                    }
                    true => None,
                };
                return (status, text);
            }
            Sent::Barred(cause) => {
                meter.barred.insert(clip(&cause, MAX_CAUSE_BYTES).to_owned()).clone()
            }
            Sent::Failed { cause, .. } => cause,
        };
        meter.stop(Stopped {
            cause: Cause::Provider,
            detail: clip(&cause, MAX_CAUSE_BYTES).to_owned(),
        });
        refusal("the run is lost to the provider")
    }
}
