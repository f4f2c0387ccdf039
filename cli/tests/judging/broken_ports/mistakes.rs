//! The contracts' known ways to get it wrong, as the patches under `strength/`.

use std::fs;

use crate::support::repository;

pub(crate) const PYTHON: Language =
    Language { patches: "strength/python.txt", source: "ports/python/src/proofrail_port" };
pub(crate) const RUST: Language = Language { patches: "strength/rust.txt", source: "core/src" };

pub(crate) struct Language {
    pub patches: &'static str,
    source: &'static str,
}

/// One paragraph of a file of patches.
pub(crate) struct Mistake {
    pub case: String,
    pub file: String,
    pub what: String,
    pub old: String,
    pub new: String,
}

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

impl Language {
    pub(crate) fn mistakes(&self) -> Vec<Mistake> {
        let parse = |paragraph: &str| {
            let mut heading = paragraph.lines().next().unwrap().splitn(3, ' ');
            let [case, file, what] = [(); 3].map(|()| heading.next().unwrap().to_owned());
            let [old, new] = ["- ", "+ "].map(|sign| {
                Vec::from_iter(paragraph.lines().filter_map(|line| line.strip_prefix(sign)))
                    .join("\n")
            });
            Mistake { case, file, what, old, new }
        };
        read(self.patches).split("\n\n").skip(1).map(parse).collect()
    }

    pub(crate) fn require_patches_apply(&self) {
        for Mistake { file, old, .. } in self.mistakes() {
            let count = read(&format!("{}/{file}", self.source))
                .matches(&old.replace(['«', '»'], ""))
                .count();
            assert_eq!(count, 1, "{}: {file} must have this exactly once: {old}", self.patches);
        }
    }

    pub(crate) fn require_patch_for_each_row(&self) {
        let (mistakes, rows) = (self.mistakes(), rows());
        for Mistake { case, .. } in &mistakes {
            assert!(rows.iter().any(|row| row.contains(case)), "no table of mistakes names {case}");
        }
        for cases in rows {
            let has_patch = mistakes.iter().any(|mistake| cases.contains(&mistake.case));
            assert!(has_patch, "{} has no patch for any of {cases:?}", self.patches);
        }
    }
}

/// For each row of the contracts' tables of mistakes, the cases in its last column.
pub(crate) fn rows() -> Vec<Vec<String>> {
    let cases_in = |row: &str| {
        let names = row.rsplit_once(" | ").unwrap().1.split(", ");
        names.map(|name| name.trim_matches(['`', ' ', '|']).to_owned()).collect()
    };
    let pages = ["approval", "lattice", "fold"].map(|it| read(&format!("docs/contracts/{it}.md")));
    let tables =
        pages.iter().map(|page| page.split_once(" | Caught by |\n| --- | --- |\n").unwrap().1);
    tables.flat_map(str::lines).map(cases_in).collect()
}
