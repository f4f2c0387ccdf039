//! The four wires: against each provider's own SDK, and under the reference agent.

mod agent;
mod network;
mod sdks;

pub(crate) fn tests() -> Vec<libtest_mimic::Trial> {
    [agent::tests(), network::tests(), sdks::tests()].into_iter().flatten().collect()
}
