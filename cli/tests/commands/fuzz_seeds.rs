//! The fuzz targets still compile, and their seeds get through the parsers, so fuzzing starts deep.
#![allow(clippy::unwrap_used, unreachable_pub, reason = "a test, with another crate's module")]

#[path = "../../../fuzz/src/parsers/mod.rs"]
mod parsers;

use std::fs;
use std::path::Path;

type Parser = fn(&[u8]) -> bool;

#[test]
fn each_seed_is_accepted_and_nonsense_is_not() {
    let targets: [(&str, Parser); 6] = [
        ("checkpoint", parsers::checkpoint),
        ("conversation", parsers::conversation),
        ("export", parsers::export),
        ("runs", parsers::runs),
        ("vector", parsers::vector),
        ("wire", parsers::wire),
    ];
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds");
    for (name, accepts) in targets {
        for file in fs::read_dir(seeds.join(name)).unwrap().map(|entry| entry.unwrap().path()) {
            assert!(accepts(&fs::read(&file).unwrap()), "{}", file.display());
        }
        assert!(!accepts(b"[\xff"), "{name}");
    }
}
