//! The contracts inside somebody else's agent: tools by MCP, and a hook that makes them binding.

mod config;
mod copies;
pub mod guard;
pub mod mcp;
mod notes;
mod policy;

pub use config::{CONFIG_FILE, ConfigError, Host};
