//! Experiments: a plan's arms on its tasks, against a real model, into a folder that can be graded.
//!
//! Use them as `proofrail run`. The items here are public only for that binary and the benchmarks,
//! and no release promises them.

mod area;
mod arm;
mod attempt;
mod disk;
mod endpoint;
mod experiment;
mod history;
mod keys;
mod mentions;
mod person;
mod plan;
mod proxy;
mod relay;
mod rubric;
mod runner;
mod schedule;
mod seal;
mod session;
mod starter;
mod task;
mod world;

pub use self::experiment::Experiment;
pub use self::rubric::Qualified;
pub use self::runner::{Finished, Options, Runner, Tally};
pub use self::schedule::Shard;
pub use self::starter::write_starter;
