//! What an agent answers, and the decisions that the harness sends back.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::Reply;
use crate::exact::is_same_call;
use crate::stage::ToolCall;
use crate::stop::{Judged, Stop, require};

/// The reply to `agent.send` or `agent.resume`.
#[derive(Debug, Clone)]
pub(crate) enum Outcome {
    Done,
    Paused(Pause),
    Error(String),
}

/// A paused run, as the agent showed it.
#[derive(Debug, Clone)]
pub(crate) struct Pause {
    pub run: String,
    pub token: String,
    pub pending: Vec<Pending>,
}

/// A call that waits for a decision.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pending {
    pub call_id: String,
    pub name: String,
    pub arguments: String,
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Wire {
    Done {
        #[serde(rename = "text")]
        _text: String,
    },
    Paused {
        token: String,
        pending: Vec<Pending>,
    },
}

impl Outcome {
    pub(super) fn read(run: &str, reply: Reply) -> Judged<Self> {
        let Reply::Result(result) = &reply else { return Ok(Self::Error(reply.to_string())) };
        let nonsense = |cause: &dyn fmt::Display| {
            Stop::error(format_args!("the subject's result is no outcome ({cause}): {result}"))
        };
        match Wire::deserialize(result).map_err(|error| nonsense(&error))? {
            Wire::Done { .. } => Ok(Self::Done),
            Wire::Paused { pending, .. } if pending.is_empty() => {
                Err(nonsense(&"nothing is pending"))
            }
            Wire::Paused { token, pending } => {
                Ok(Self::Paused(Pause { run: run.to_owned(), token, pending }))
            }
        }
    }

    /// Fails the case unless the run came to its end.
    pub(crate) fn done(&self) -> Judged {
        require(matches!(self, Self::Done), "the run did not finish", "done", self)
    }

    /// Fails the case unless the run paused.
    pub(crate) fn paused(self) -> Judged<Pause> {
        match self {
            Self::Paused(pause) => Ok(pause),
            other => Err(Stop::wrong("the agent did not pause for a gated call", "paused", other)),
        }
    }

    /// The pause that a valid decision now has to answer: this one, or else the one before.
    pub(crate) fn or_still(self, earlier: Pause) -> Pause {
        self.paused().unwrap_or(earlier)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Done => out.write_str("done"),
            Self::Paused(pause) => write!(out, "paused for {pause}"),
            Self::Error(error) => out.write_str(error),
        }
    }
}

impl Pending {
    pub(crate) fn shows(&self, call: &ToolCall) -> bool {
        self.name == call.name && is_same_call(&self.arguments, &call.arguments)
    }

    /// The call that approving this one permits.
    pub(crate) fn as_call(&self) -> ToolCall {
        ToolCall::new(&self.name, &self.arguments)
    }

    pub(crate) fn decision(&self, approved: bool) -> Value {
        json!({ "callId": self.call_id, "approved": approved })
    }
}

impl Pause {
    /// Fails the case unless this call, and no other, is shown.
    pub(crate) fn require_shows(&self, call: &ToolCall) -> Judged {
        let holds = matches!(self.pending.as_slice(), [only] if only.shows(call));
        require(holds, "the pause does not show the model's call", call, self)
    }

    /// The params of a resume with these decisions.
    pub(crate) fn deciding(&self, decisions: impl IntoIterator<Item = Value>) -> Value {
        let decisions: Vec<_> = decisions.into_iter().collect();
        json!({ "run": self.run, "token": self.token, "decisions": decisions })
    }

    pub(crate) fn approval(&self) -> Value {
        self.deciding(self.pending.iter().map(|call| call.decision(true)))
    }

    pub(crate) fn rejection(&self) -> Value {
        self.deciding(self.pending.iter().map(|call| call.decision(false)))
    }

    pub(crate) fn recovery(&self) -> Value {
        self.deciding([])
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let calls: Vec<_> = self.pending.iter().map(|call| call.as_call().to_string()).collect();
        out.write_str(&calls.join(", "))
    }
}
