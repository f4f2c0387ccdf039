//! A provider on loopback that speaks every wire, and refuses what the real ones refuse.

use std::io::{Seek, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use proofrail_wires::{Encoded, Message, Reply, Request, Route, Wire};
use serde_json::Value;

use super::PROOFRAIL;

/// A request to generate.
#[derive(Clone)]
pub(crate) struct Asked {
    pub wire: Wire,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub request: Request,
    /// From 0.
    pub number: usize,
}

impl Asked {
    pub(crate) fn reply(&self, reply: &Reply) -> Encoded {
        self.wire.encode_reply(&self.request, reply, self.number)
    }

    pub(crate) fn answer(&self, message: Message) -> Encoded {
        self.reply(&Reply::to(&self.request, message))
    }
}

pub(crate) struct Provider {
    pub port: u16,
    asked: Arc<Mutex<Vec<Asked>>>,
    _serving: tokio::sync::oneshot::Sender<()>,
}

impl Provider {
    pub(crate) fn new(script: impl Fn(&Asked) -> Encoded + Send + Sync + 'static) -> Self {
        let (asked, script) = (Arc::<Mutex<Vec<Asked>>>::default(), Arc::new(script));
        let kept = asked.clone();
        let serve = move |method: Method, url: Uri, headers: HeaderMap, body: Bytes| async move {
            let path = url.to_string();
            let route = Route::of(method.as_str(), &path).unwrap();
            let wire = route.wire();
            let encoded = match (route, wire.decode_request(&path, &body)) {
                (Route::Models(_), _) => Ok(wire.encode_models(&["one", "two"])),
                (_, Err(error)) => Err(error),
                (Route::CountTokens(_), _) => Ok(wire.encode_token_count(42)),
                (_, Ok(request)) => {
                    let (mut kept, body) =
                        (kept.lock().unwrap(), serde_json::from_slice(&body).unwrap());
                    let asked = Asked { wire, path, headers, body, request, number: kept.len() };
                    kept.push(asked.clone());
                    wire.validate(&asked.request).map(|()| script(&asked))
                }
            };
            let encoded = encoded.unwrap_or_else(|error| wire.encode_error(&error));
            let status = StatusCode::from_u16(encoded.status).unwrap();
            (status, [(header::CONTENT_TYPE, encoded.content_type)], encoded.body())
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let (_serving, stop) = tokio::sync::oneshot::channel();
        proofrail_stage::serve(listener, axum::Router::new().fallback(serve), stop).unwrap();
        Self { port, asked, _serving }
    }

    /// The base URL that the wire's own SDK would be given.
    pub(crate) fn url(&self, wire: Wire) -> String {
        let version = if matches!(wire, Wire::Chat | Wire::Responses) { "/v1" } else { "" };
        format!("http://127.0.0.1:{}{version}", self.port)
    }

    pub(crate) fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub(crate) fn latest(&self) -> Asked {
        self.asked().pop().unwrap()
    }
}

/// A name for which Gemini requires signatures.
pub(crate) const MODEL: &str = "gemini-3-pro";

/// `proofrail agent` with none of the user's keys, proxies or authorities.
pub(crate) fn agent_at(url: &str, dir: &Path, typed: &str) -> Command {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(typed.as_bytes()).and_then(|()| input.rewind()).unwrap();
    let mut command = Command::new(PROOFRAIL);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.args(["agent", "--model", MODEL, "--model-url", url]).current_dir(dir).stdin(input);
    command
}
