//! The lattice's port scenarios: 5, 6 and its part of 14.

mod host;
mod moves;
mod plan;
mod s05_large;
mod s06_crashes;
mod s06_damage;
mod s06_files;
mod s06_full_disk;
mod s06_rivals;
mod s14_exports;

use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    let cases = [
        s06_crashes::cases(),
        s06_damage::cases(),
        s14_exports::cases(),
        s06_files::cases(),
        s06_full_disk::cases(),
        s05_large::cases(),
        s06_rivals::cases(),
    ];
    crate::case::of_contract("lattice", cases.into_iter().flatten())
}
