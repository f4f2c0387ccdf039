//! What stands behind a stage's endpoints.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use proofrail_wires::{Encoded, Message, ProviderError, Request, Wire};

use crate::journal::{Ask, Execution, ModelRequest};

/// A model, tools and a person. A future is dropped if the agent goes away before it is ready.
pub trait World: Send + Sync + 'static {
    /// Works out what a request is for, and whether the provider would take it.
    fn read(&self, wire: Wire, request: Request) -> ModelRequest;

    /// Hears of a request to generate that the stage could not read, and so refused.
    fn note_unreadable(&self, _error: &ProviderError) {}

    /// The model's answer to the request of this number.
    fn reply(
        self: Arc<Self>,
        number: usize,
        request: Arc<ModelRequest>,
        raw: RawRequest,
    ) -> impl Future<Output = Answer> + Send;

    /// Runs a tool.
    fn execute(
        self: Arc<Self>,
        execution: Arc<Execution>,
    ) -> impl Future<Output = ToolResult> + Send;

    /// The person's answer to the ask of this number.
    fn answer(&self, number: usize, ask: &Ask) -> String;

    /// The names in a list of models.
    fn models(&self) -> Vec<String>;
}

/// A request to the model as it came, for a world that passes it on.
pub struct RawRequest {
    /// Its path and query under the stage's root.
    pub path: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

/// What the model sends back.
pub struct Answer {
    /// The response.
    pub encoded: Encoded,
    /// What it says, unless it is an error.
    pub message: Option<Message>,
}

impl Answer {
    /// A response that holds no message.
    pub fn failure(encoded: Encoded) -> Self {
        Self { encoded, message: None }
    }
}

/// A tool's result, or what it said when it failed.
pub type ToolResult = Result<String, String>;
