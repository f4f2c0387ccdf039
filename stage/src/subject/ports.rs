//! Picks the port on which an app is told to listen.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Below the ports that Linux and macOS hand out. One of those could go to another case's mock
/// while the app is starting, and the mock would then be taken for the app.
const PORTS: Range<u16> = 20_000..32_768;

/// A free port that this process has not picked lately.
pub(super) fn free() -> io::Result<u16> {
    // A random start keeps two harnesses apart.
    static NEXT: LazyLock<AtomicU32> =
        LazyLock::new(|| AtomicU32::new(RandomState::new().hash_one(0) as u32));
    let next = |_| PORTS.start + (NEXT.fetch_add(1, Relaxed) % PORTS.len() as u32) as u16;
    let is_free = |port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok();
    PORTS.map(next).find(is_free).ok_or_else(|| io::Error::other("no port is free for the app"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::free;

    #[test]
    fn apps_that_have_yet_to_listen_get_ports_that_nothing_else_is_given() {
        let ports: HashSet<_> = (0..500).map(|_| free().unwrap()).collect();
        assert_eq!(ports.len(), 500);
        assert!(ports.iter().all(|port| (1024..32_768).contains(port)));
    }
}
