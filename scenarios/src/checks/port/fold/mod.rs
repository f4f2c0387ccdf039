//! Scenarios 7 and 11, with the oracle that they share.

mod account;
mod audit;
mod s07_closure;
mod s11_crashes;
mod s11_damage;
mod s11_rivals;
mod state;
mod turns;

use crate::case::Case;

pub(super) fn cases() -> Vec<Case> {
    let cases =
        [s07_closure::cases(), s11_crashes::cases(), s11_damage::cases(), s11_rivals::cases()];
    crate::case::of_contract("fold", cases.into_iter().flatten())
}
