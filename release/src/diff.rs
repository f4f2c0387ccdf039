//! What changed between two reports, by id.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::Path;

use proofrail_graders::Error;
use proofrail_graders::error::quoted;
use proofrail_render::text::{counted, printable};
use proofrail_scenarios::Identity;
use serde::{Deserialize, Serialize};

use crate::files::{FORMAT, JSON, read_versioned};

/// The cases and claims whose status differs. It displays as text.
#[derive(Debug, Serialize)]
pub struct Diff {
    format: u32,
    /// How many passes became anything else, and how many claims lost MEASURED.
    pub regressions: usize,
    /// The two subjects' names, if they differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    subjects: Option<[String; 2]>,
    cases: Vec<Change>,
    claims: Vec<Change>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Change {
    id: String,
    /// Absent where that report does not have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<String>,
    /// A claim keeps its id and says something else.
    reworded: bool,
    /// A claim keeps its id and asks for other evidence.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    terms_changed: bool,
    regression: bool,
}

/// As much of a report, or of `check`'s JSON, as is compared.
#[derive(Deserialize)]
struct Side {
    subject: Option<Identity>,
    cases: Vec<Entry>,
    #[serde(default)]
    claims: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: String,
    status: String,
    text: Option<String>,
    terms_digest: Option<String>,
}

type ById = BTreeMap<String, Entry>;

struct Indexed {
    subject: String,
    cases: ById,
    claims: ById,
}

impl Diff {
    /// Each path is a report's folder or a JSON file.
    pub fn of(before: &Path, after: &Path) -> Result<Self, Error> {
        let (before, after) = (read(before)?, read(after)?);
        let cases = changes(&before.cases, &after.cases, "pass");
        let claims = changes(&before.claims, &after.claims, "MEASURED");
        let subjects = Some([before.subject, after.subject]).filter(|[then, now]| then != now);
        let regressions = cases.iter().chain(&claims).filter(|change| change.regression).count();
        Ok(Self { format: FORMAT, regressions, subjects, cases, claims })
    }
}

fn read(path: &Path) -> Result<Indexed, Error> {
    let path = if path.is_dir() { path.join(JSON) } else { path.to_owned() };
    let side: Side = read_versioned(&path, FORMAT)?;
    let by_id = |entries: Vec<Entry>| {
        let mut by_id = ById::new();
        for entry in entries {
            if let Some(twin) = by_id.insert(entry.id.clone(), entry) {
                return Err(Error::in_file(&path, format!("it has {} twice", quoted(twin.id))));
            }
        }
        Ok(by_id)
    };
    Ok(Indexed {
        subject: side.subject.map_or("(none)".to_owned(), |subject| subject.name),
        cases: by_id(side.cases)?,
        claims: by_id(side.claims)?,
    })
}

fn changes(before: &ById, after: &ById, good: &str) -> Vec<Change> {
    let change = |id: &String| {
        let sides = [before.get(id), after.get(id)];
        let reworded = matches!(sides, [Some(then), Some(now)] if then.text != now.text);
        let terms = sides.map(|entry| entry?.terms_digest.as_ref());
        let terms_changed = matches!(terms, [Some(then), Some(now)] if then != now);
        let [before, after] = sides.map(|entry| entry.map(|entry| entry.status.clone()));
        let regression = before.as_deref() == Some(good) && after != before;
        (reworded || terms_changed || before != after).then(|| Change {
            id: id.clone(),
            before,
            after,
            reworded,
            terms_changed,
            regression,
        })
    };
    before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(change)
        .collect()
}

impl Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some([before, after]) = &self.subjects {
            writeln!(out, "changed {}", printable(&format!("subject: {before} -> {after}")))?;
        }
        for (kind, changes) in [("claim", &self.claims), ("case", &self.cases)] {
            for Change { id, before, after, reworded, terms_changed, regression } in changes {
                let label = if *regression { "LOST" } else { "changed" };
                let [before, after] = [before, after].map(|it| it.as_deref().unwrap_or("absent"));
                let aside = match (reworded, terms_changed) {
                    (true, true) => ", and its text and its terms changed",
                    (true, false) => ", and its text changed",
                    (false, true) => ", and its terms changed",
                    (false, false) => "",
                };
                writeln!(
                    out,
                    "{label:<7} {}",
                    printable(&format!("{kind} {id}: {before} -> {after}{aside}"))
                )?;
            }
        }
        let changes = counted((self.cases.len() + self.claims.len()) as u64, "change");
        writeln!(out, "{changes}, {}", counted(self.regressions as u64, "regression"))
    }
}
