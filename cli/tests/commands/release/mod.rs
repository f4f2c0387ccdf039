//! `proofrail report`, as a release manager meets it.

mod claims;
mod folder;
mod stored;
