//! The subject file: how to run an agent or an app as it is shipped.

mod app;
mod app_file;
mod draft;
mod file;
mod placeholders;
mod ports;
mod shipped;
mod start;

pub use draft::{Draft, Given};
pub use file::{DriverKind, Network, SubjectFile};
pub use shipped::names as shipped_names;
pub use start::{Place, Subject};
