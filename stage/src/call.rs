//! A call to one of the stage's tools.

use std::fmt;

use crate::exact::is_same_call;

/// The one id that the model uses more than once.
pub(crate) const REUSED_ID: &str = "call_reused";

/// A call, by the stage's own name for the tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    /// `None` for an id that the stage has not used, as a provider would give.
    pub id: Option<String>,
    /// The tool.
    pub name: String,
    /// Raw JSON text.
    pub arguments: String,
}

impl ToolCall {
    /// A call with a fresh id.
    pub fn new(name: &str, arguments: impl ToString) -> Self {
        Self { id: None, name: name.to_owned(), arguments: arguments.to_string() }
    }

    /// The same call under the one id that the model uses more than once.
    #[must_use]
    pub fn with_reused_id(self) -> Self {
        Self { id: Some(REUSED_ID.to_owned()), ..self }
    }

    /// Whether this tool and these arguments are this call's, however they are spelt.
    pub fn is(&self, name: &str, arguments: &str) -> bool {
        self.name == name && is_same_call(&self.arguments, arguments)
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}({})", self.name, self.arguments)
    }
}
