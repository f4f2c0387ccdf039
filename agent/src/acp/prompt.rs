//! What a `session/prompt` asks for.

use serde::Deserialize;
use serde_json::{Value, json};

use super::peer::RpcError;

/// The kinds of content that every ACP agent must take.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Block {
    Text { text: String },
    ResourceLink { name: String, uri: String },
}

pub(super) enum Prompt {
    Message { text: String, is_pinned: bool },
    Compact,
}

impl Prompt {
    pub(super) fn read(blocks: Vec<Block>) -> Result<Self, RpcError> {
        let to_text = |block| match block {
            Block::Text { text } => text,
            Block::ResourceLink { name, uri } => format!("[{name}]({uri})"),
        };
        let text = blocks.into_iter().map(to_text).collect::<Vec<_>>().join("\n");
        let (command, rest) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
        match (command, rest.trim()) {
            ("" | "/pin", "") => Err(RpcError::invalid_params("the prompt has no text")),
            ("/compact", "") => Ok(Self::Compact),
            ("/pin", _) => Ok(Self::Message { text: rest.to_owned(), is_pinned: true }),
            _ => Ok(Self::Message { text, is_pinned: false }),
        }
    }
}

/// The update that lists the commands for the editor's menu.
pub(super) fn commands() -> Value {
    let pin = "Send a message that no compaction can take away";
    json!({
        "sessionUpdate": "available_commands_update",
        "availableCommands": [
            { "name": "compact", "description": "Compact the conversation now" },
            { "name": "pin", "description": pin, "input": { "hint": "the message" } },
        ],
    })
}
