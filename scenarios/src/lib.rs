//! Proofrail's harness: it drives a subject through every vector and scenario check.
//!
//! Name a [`Subject`], build a [`Suite`] on it, and either [`run`](Suite::run) that for a
//! [`Report`] or hand it to `cargo test` from a test file that has `harness = false`:
//!
//! ```no_run
//! use proofrail_scenarios::{Subject, Suite};
//!
//! fn main() -> std::process::ExitCode {
//!     Suite::port(Subject::command(["python3", "my_port.py"])).require("approval").test()
//! }
//! ```

mod agent;
mod case;
mod checks;
mod client;
mod evidence;
mod exact;
#[doc(hidden)]
pub mod explore;
mod faults;
mod greeting;
#[doc(hidden)]
pub mod host;
mod judge;
mod known_failures;
mod libtest;
mod link;
#[doc(hidden)]
pub mod on_demand;
mod own_vectors;
mod replay;
mod report;
mod session;
mod stage;
mod stop;
mod subject;
mod suite;
#[doc(hidden)]
pub mod text;
mod trial;

pub use greeting::Identity;
pub use report::{CaseResult, Failure, Report, Status, SuiteInfo, Summary, Verdict};
pub use subject::{Port, Subject};
pub use suite::{Suite, SuiteError};
