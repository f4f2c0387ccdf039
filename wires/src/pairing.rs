//! Finding calls without results, and results without calls.

use std::collections::HashSet;

use crate::conversation::{Message, Role};

/// The first broken pair of a history.
pub(crate) enum Unpaired<'a> {
    /// The message at `index` has calls that get no result.
    Calls { index: usize, ids: Vec<&'a str> },
    /// The message at `index` answers no call. `follows_calls` if it comes after other calls.
    Result { index: usize, id: &'a str, follows_calls: bool },
}

/// Checks that the results of each turn's calls come directly after it, in any order.
pub(crate) fn adjacent(messages: &[Message]) -> Option<Unpaired<'_>> {
    let mut start = 0;
    for group in messages.chunk_by(|_, next| next.role == Role::Tool) {
        let calls = group[0].calls.iter().map(|call| call.id.as_str());
        let called: HashSet<_> = calls.clone().collect();
        let mut answered = HashSet::new();
        for (offset, message) in group.iter().enumerate().filter(|(_, m)| m.role == Role::Tool) {
            let id = message.call_id.as_deref().unwrap_or_default();
            if !called.contains(id) {
                let follows_calls = !called.is_empty();
                return Some(Unpaired::Result { index: start + offset, id, follows_calls });
            }
            answered.insert(id);
        }
        let ids: Vec<_> = calls.filter(|id| !answered.contains(id)).collect();
        if !ids.is_empty() {
            return Some(Unpaired::Calls { index: start, ids });
        }
        start += group.len();
    }
    None
}
