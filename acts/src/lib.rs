//! An operator's view of a gate's store, as `docs/contracts/gate.md` defines it: the acts that
//! wait, ran or are unknown, and the means to settle, export and prune them.
//!
//! Public only for the `proofrail` command; no release promises it.

mod act;
mod error;
mod ledger;
mod location;
mod postgres;
mod pruning;
mod sealing;
mod sqlite;
mod store;
mod tables;

pub use act::{Act, STATES, Settlement};
pub use error::Error;
pub use location::may_hold_a_password;
pub use pruning::{Pruned, Pruning};
pub use store::{Filter, Listing, Store};

type Result<T> = std::result::Result<T, Error>;
