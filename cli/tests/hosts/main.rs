//! `proofrail agent --acp`, `mcp`, `guard` and `doctor`, as their users run them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

/// Each function as a test of that name.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
            let name = |test| format!("{}::{test}", module_path!().trim_start_matches("hosts::"));
            vec![$(crate::support::test_unless(None, name(stringify!($test)), $test)),*]
        }
    };
}

mod acp;
mod claude_code;
mod doctor;
mod guard;
mod mcp;
#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    support::run_tests(
        [acp::tests(), vec![acp::official_client()], guard::tests(), mcp::tests(), doctor::tests()]
            .into_iter()
            .flatten()
            .collect(),
    )
}
