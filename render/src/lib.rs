//! What every page and table shares. Text from users, models and subjects stays text in all of it.
//!
//! Public only for Proofrail's own crates; no release promises it.

pub mod html;
pub mod markdown;
pub mod paths;
pub mod plot;
pub mod scrub;
mod table;
pub mod text;

pub use table::{Column, Table};
