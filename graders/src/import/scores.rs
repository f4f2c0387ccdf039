//! Picks one score where logs offer several, and refuses to guess.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::reading::key;
use crate::Error;
use crate::error::{list, quoted};

/// Call `pick` for each run, then `finish`.
pub(super) struct Scores {
    pub chosen: Option<String>,
    /// By scope: the runs, such as those of one benchmark, that must all be scored alike.
    offers: BTreeMap<String, Offers>,
}

struct Offers {
    names: BTreeSet<String>,
    /// Where the latest new name was seen.
    place: (PathBuf, u64),
    has_chosen: bool,
}

impl Scores {
    pub(super) fn new(chosen: Option<String>) -> Self {
        Self { chosen, offers: BTreeMap::new() }
    }

    /// Which of a run's scores to use. If there should be one and is none, `finish` fails.
    pub(super) fn pick(
        &mut self,
        scope: &str,
        names: &[impl AsRef<str>],
        (path, line): (&Path, u64),
    ) -> Option<usize> {
        if names.is_empty() {
            return None;
        }
        let place = || (path.to_owned(), line);
        let first = || Offers { names: BTreeSet::new(), place: place(), has_chosen: false };
        let offers = self.offers.entry(scope.to_owned()).or_insert_with(first);
        for name in names {
            if offers.names.insert(name.as_ref().to_owned()) {
                offers.place = place();
            }
        }
        let Some(chosen) = &self.chosen else {
            return (names.len() == 1).then_some(0);
        };
        let picked = find(chosen, names);
        offers.has_chosen |= picked.is_some();
        picked
    }

    pub(super) fn finish(&self) -> Result<(), Error> {
        for Offers { names, place: (path, line), has_chosen } in self.offers.values() {
            let cause = match &self.chosen {
                None if names.len() > 1 => several(names),
                Some(chosen) if !has_chosen => {
                    format!("there is no score {}; pick one of {}", quoted(chosen), list(names))
                }
                _ => continue,
            };
            return Err(Error::at_line(path, *line, cause));
        }
        Ok(())
    }
}

pub(super) fn several(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    format!("there are several scores; pick one with --score: {}", list(names))
}

/// The one name that is `wanted`: exactly, or but for case and spacing, or after its last dot.
pub(super) fn find(wanted: &str, names: &[impl AsRef<str>]) -> Option<usize> {
    let only = |is_wanted: &dyn Fn(&str) -> bool| {
        let mut places = (0..names.len()).filter(|&place| is_wanted(names[place].as_ref()));
        places.next().filter(|_| places.next().is_none())
    };
    only(&|name| name == wanted)
        .or_else(|| only(&|name| key(name) == key(wanted)))
        .or_else(|| only(&|name| name.rsplit_once('.').is_some_and(|(_, last)| last == wanted)))
}
