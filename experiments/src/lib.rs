//! Experiments: a plan's arms on its tasks, against a real model, into a folder that can be graded.
//!
//! Use them as `proofrail run`. The items here are public only for that binary and the benchmarks,
//! and no release promises them.

mod arm;
mod attempt;
mod disk;
mod endpoint;
mod experiment;
mod mentions;
mod person;
mod plan;
mod player;
mod process;
mod proxy;
mod rubric;
mod runner;
mod schedule;
mod seal;
mod stage;
mod starter;
mod task;
mod wire;

pub use self::experiment::Experiment;
pub use self::rubric::Qualified;
pub use self::runner::{Finished, Options, Runner, Tally};
pub use self::schedule::Shard;
pub use self::starter::write_starter;
