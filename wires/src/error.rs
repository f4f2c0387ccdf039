//! A provider's error, apart from how a wire words it.

use serde::{Deserialize, Serialize};

/// What kind of error a provider gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The request would be refused again.
    InvalidRequest,
    /// The prompt does not fit the model's window.
    ContextOverflow,
    /// The key is missing or wrong.
    Authentication,
    /// The key may not do this.
    Permission,
    /// There is no such model or path.
    NotFound,
    /// Too many requests, or no quota left.
    RateLimit,
    /// The provider is too busy.
    Overloaded,
    /// The provider failed.
    Server,
    /// The reply stops before its end.
    Truncated,
    /// The reply is not in the wire's format.
    Malformed,
}

/// An error that a provider gave, or would give.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    /// Decides the status and the provider's name for the error.
    pub kind: ErrorKind,
    /// The provider's words.
    pub message: String,
    /// OpenAI's `code`, where it is not the usual one for the kind.
    pub code: Option<String>,
    /// The HTTP status, where it is not the usual one for the kind. It can be 200.
    pub status: Option<u16>,
}

impl ProviderError {
    /// An error with the usual status and code for its kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), code: None, status: None }
    }

    /// The same error under this code.
    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    /// The same error under this HTTP status.
    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidRequest, message)
    }
}

impl ErrorKind {
    /// The status that most providers give.
    pub(crate) fn status(self) -> u16 {
        match self {
            Self::InvalidRequest | Self::ContextOverflow => 400,
            Self::Authentication => 401,
            Self::Permission => 403,
            Self::NotFound => 404,
            Self::RateLimit => 429,
            Self::Server | Self::Truncated | Self::Malformed => 500,
            Self::Overloaded => 503,
        }
    }
}
