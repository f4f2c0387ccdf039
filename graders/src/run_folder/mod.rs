//! The run folder that `proofrail run` writes and the grader reads: its formats, and its seal.

mod folder;
mod ledger;
mod record;
mod seal;

pub(crate) use folder::refuse_part_of_run_folder;
pub use folder::{Fixed, Folder, Manifest, is_run_folder};
pub use ledger::Ledger;
pub use record::{Asked, Record, RunId, Seen, Stopped, Tokens};
pub use seal::{PlanFile, Question, Seal, Sealable};
