//! Runs cases on subjects, from the command line or under `cargo test`.

mod app_smoke;
mod evidence;
mod greeting;
pub(crate) mod histories;
pub(crate) mod judge;
mod known_failures;
pub(crate) mod libtest;
pub mod on_demand;
mod own_vectors;
pub(crate) mod session;
pub(crate) mod suite;
