//! The subject file: how to run an agent as it is shipped.

mod file;
mod placeholders;
mod shipped;
mod start;

pub use file::{DriverKind, Network, SubjectFile};
pub use shipped::names as shipped_names;
pub use start::{Place, Subject};
