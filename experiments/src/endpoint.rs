//! The real model: the one place that has the key, and that retries.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use ureq::http::{HeaderMap, StatusCode, Uri};

use crate::plan::Model;
use crate::wire::{self, Completion};

const MAX_REPLY_BYTES: u64 = 64 << 20;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(60);
/// A provider that asks for more than this has a daily limit, as a rule.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(900);
/// A shorter key is a stand-in such as `none`, and cutting it out would garble replies.
const MIN_SECRET_BYTES: usize = 8;
/// An account that is out of money gets a 429 from OpenAI, and a 429 or a 400 from Anthropic.
const UNPAID_SIGNS: [&str; 6] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "_spend_limit_",
    "organization_usage_limit_exceeded",
    "API usage limits",
    "credit balance is too low",
];
/// llama.cpp gives a 500 for a call that the model garbled and the arm sent back.
const GARBLED_CALL_SIGN: &str = "Failed to parse tool call arguments";

pub(crate) struct Endpoint {
    url: String,
    key: Option<String>,
    client: ureq::Agent,
    pub retries: u8,
    has_served: AtomicBool,
}

/// What came of sending a request once.
pub(crate) enum Sent {
    Served(String, Completion),
    /// The request is at fault, and the arm is told so.
    Refused(StatusCode, String),
    /// It may pass, after the wait that the provider asks for or else a back-off.
    Failed {
        cause: String,
        wait: Option<Duration>,
        is_unreachable: bool,
    },
    /// No run can go on until a person acts.
    Barred(String),
}

impl Endpoint {
    pub(crate) fn new(base: &str, model: &Model, key: Option<String>) -> Result<Self, String> {
        let url = format!("{}/chat/completions", base.trim_end_matches('/'));
        if !url.parse::<Uri>().is_ok_and(|url| matches!(url.scheme_str(), Some("http" | "https"))) {
            return Err(
                "the model's URL must start with http:// or https://, and as a rule ends in /v1"
                    .to_owned(),
            );
        }
        let timeout = Duration::from_secs(model.timeout_seconds.get().into());
        let client = proofrail_agent::client(&url, timeout).map_err(|error| error.to_string())?;
        Ok(Self { url, key, client, retries: model.retries, has_served: AtomicBool::new(false) })
    }

    pub(crate) fn has_served(&self) -> bool {
        self.has_served.load(Relaxed)
    }

    pub(crate) fn send(&self, body: &str) -> Sent {
        let (status, headers, text) = match self.post(body) {
            Ok(reply) => reply,
            Err(error) => {
                let is_unreachable = match &error {
                    ureq::Error::Io(error) => error.kind() == std::io::ErrorKind::ConnectionRefused,
                    other => {
                        matches!(other, ureq::Error::HostNotFound | ureq::Error::ConnectionFailed)
                    }
                };
                return Sent::Failed {
                    cause: self.without_key(error.to_string()),
                    wait: None,
                    is_unreachable,
                };
            }
        };
        let sent = judge(status, &headers, self.without_key(text), self.has_served());
        self.has_served.fetch_or(matches!(sent, Sent::Served(..)), Relaxed);
        sent
    }

    fn post(&self, body: &str) -> Result<(StatusCode, HeaderMap, String), ureq::Error> {
        let mut request = self.client.post(&self.url).content_type("application/json");
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let (head, mut reply) = request.send(body)?.into_parts();
        let text = reply.with_config().limit(MAX_REPLY_BYTES).lossy_utf8(true).read_to_string()?;
        Ok((head.status, head.headers, text))
    }

    /// Endpoints quote a key that they reject, and JSON may escape its slashes.
    fn without_key(&self, text: String) -> String {
        let keys = self
            .key
            .iter()
            .filter(|key| is_secret(key))
            .flat_map(|key| [key.clone(), key.replace('/', "\\/")]);
        keys.fold(text, |text, key| text.replace(&key, "<key>"))
    }
}

pub(crate) fn is_secret(key: &str) -> bool {
    key.len() >= MIN_SECRET_BYTES
}

fn judge(status: StatusCode, headers: &HeaderMap, text: String, has_served: bool) -> Sent {
    let wait = asked_wait(headers, SystemTime::now());
    let failed = |cause| Sent::Failed { cause, wait, is_unreachable: false };
    let cause = format!("{status}: {text}");
    match status.as_u16() {
        200..300 => match wire::read(&text) {
            Ok(completion) => Sent::Served(text, completion),
            Err(_) if proofrail_wires::is_overflow(&text) => {
                Sent::Refused(StatusCode::BAD_REQUEST, text)
            }
            Err(cause) => failed(cause),
        },
        400 | 429 if UNPAID_SIGNS.iter().any(|sign| text.contains(sign)) => Sent::Barred(cause),
        402 if wait.is_some() => failed(cause),
        300..=399 | 401 | 402 => Sent::Barred(cause),
        // Once it has served, these may be about one request, as when moderation flags it.
        403..=405 if !has_served => Sent::Barred(cause),
        _ if proofrail_wires::is_overflow(&text) => Sent::Refused(status, text),
        500 if text.contains(GARBLED_CALL_SIGN) => Sent::Refused(StatusCode::BAD_REQUEST, text),
        403..=405 | 408 | 409 | 429 | 500.. => failed(cause),
        _ => Sent::Refused(status, text),
    }
}

fn asked_wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    let date = || httpdate::parse_http_date(header("retry-after")?).ok();
    (number("retry-after-ms", 1000.0).or(number("retry-after", 1.0)))
        .or_else(|| Some(date()?.duration_since(now).unwrap_or_default()))
}

/// How long to wait before the retry of this number, from 0. `None` if too long a wait is asked.
pub(crate) fn wait_before(retry: u8, asked: Option<Duration>) -> Option<Duration> {
    let back_off = FIRST_WAIT.saturating_mul(1 << retry.min(16)).min(MAX_WAIT);
    // Jitter only adds, so that no retry comes before the time that was asked for.
    let wait = asked.unwrap_or(back_off);
    (wait <= MAX_ASKED_WAIT).then(|| wait.mul_f64(1.0 + fastrand::f64() / 4.0))
}
