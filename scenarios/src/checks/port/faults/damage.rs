//! Damages what a port has stored, knowing nothing of its form. No port may be running meanwhile.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use fastrand::Rng;

use crate::trial::Trial;
use proofrail_stage::process::copy_tree;
use proofrail_stage::{Judged, require};

pub(super) const STATE_DIR: &str = ".proofrail";
/// The page size of most databases.
const BLOCK_BYTES: usize = 4096;
const HEADER_BYTE: usize = 4;

/// A copy of every regular file under the workspace's `.proofrail/`.
pub(crate) struct Stored {
    state_dir: PathBuf,
    backup: PathBuf,
    /// By path below the folder.
    files: Vec<(PathBuf, Vec<u8>)>,
}

/// One byte of one stored file.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    offset: usize,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "byte {} of {STATE_DIR}/{}", self.offset, self.path.display())
    }
}

impl Stored {
    /// Takes the copy, which fails the case if the port has stored nothing there.
    pub(crate) fn copy(trial: &Trial) -> Judged<Self> {
        let state_dir = trial.workspace().join(STATE_DIR);
        let mut files = Vec::new();
        if state_dir.is_dir() {
            read_tree(&state_dir, Path::new(""), &mut files)?;
        }
        files.sort();
        let has_bytes = files.iter().any(|(_, bytes)| bytes.iter().any(|byte| *byte != 0));
        require(has_bytes, "the port keeps nothing under .proofrail/", "its state", "no bytes")?;
        let backup = tempfile::tempdir_in(trial.scratch())?.keep();
        copy_tree(&state_dir, &backup)?;
        Ok(Self { state_dir, backup, files })
    }

    /// Makes the folder what it was when the copy was taken.
    pub(crate) fn put_back(&self) -> io::Result<()> {
        if self.state_dir.exists() {
            fs::remove_dir_all(&self.state_dir)?;
        }
        copy_tree(&self.backup, &self.state_dir)
    }

    pub(crate) fn largest_file_bytes(&self) -> u64 {
        self.files.iter().map(|(_, bytes)| bytes.len() as u64).max().unwrap_or(0)
    }

    /// Seeded places among the bytes that are not zero, since zeros are mostly unused room.
    pub(crate) fn seeded_places(&self, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        rng.choose_multiple(self.places(|rest| rest[0] != 0), count)
    }

    /// One byte in the header of seeded blocks. An index has too few bytes to be hit by chance, but
    /// it has a block to itself, and in SQLite this byte counts the block's rows.
    pub(crate) fn block_headers(&self, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        let used = self.places(|rest| rest[0] != 0);
        rng.choose_multiple(used.filter(|place| place.offset % BLOCK_BYTES == HEADER_BYTE), count)
    }

    /// Wherever `text` is stored as it is.
    pub(crate) fn places_of(&self, text: &str) -> Vec<Place<'_>> {
        self.places(|rest| rest.starts_with(text.as_bytes())).collect()
    }

    /// A seeded few of those, and one in each other file that holds the text. A store's many dead
    /// copies must not draw every flip away from the one file that is served.
    pub(crate) fn some_places_of(&self, text: &str, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        let mut chosen = rng.choose_multiple(self.places_of(text), count);
        for place in self.places_of(text) {
            if chosen.iter().all(|other| other.path != place.path) {
                chosen.push(place);
            }
        }
        chosen
    }

    /// The middle of each file's used bytes.
    pub(crate) fn middles(&self) -> Vec<Place<'_>> {
        let used = self.files.iter().filter_map(|(path, bytes)| {
            Some(Place { path, bytes, offset: bytes.iter().rposition(|byte| *byte != 0)? / 2 })
        });
        used.collect()
    }

    /// Puts the copy back with the lowest bit flipped at each place, which keeps most text valid.
    pub(crate) fn flip(&self, places: &[Place]) -> io::Result<()> {
        self.put_back()?;
        for of_file in places.chunk_by(|a, b| a.path == b.path) {
            let mut bytes = of_file[0].bytes.to_vec();
            of_file.iter().for_each(|place| bytes[place.offset] ^= 1);
            fs::write(self.state_dir.join(of_file[0].path), bytes)?;
        }
        Ok(())
    }

    /// Puts the copy back with one file ending before `place`.
    pub(crate) fn cut(&self, place: Place) -> io::Result<()> {
        self.put_back()?;
        fs::write(self.state_dir.join(place.path), &place.bytes[..place.offset])
    }

    fn places(&self, starts: impl Fn(&[u8]) -> bool + Copy) -> impl Iterator<Item = Place<'_>> {
        self.files.iter().flat_map(move |(path, bytes)| {
            let offsets = (0..bytes.len()).filter(move |offset| starts(&bytes[*offset..]));
            offsets.map(move |offset| Place { path, bytes, offset })
        })
    }
}

/// Empties each stored file whose name `is_lost`, and gives those names.
pub(super) fn empty_files(dir: &Path, is_lost: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
    let (state_dir, mut files, mut lost) = (dir.join(STATE_DIR), Vec::new(), Vec::new());
    read_tree(&state_dir, Path::new(""), &mut files)?;
    for (path, _) in files {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_lost(&name) {
            // A new file, since a port may make its archives read-only.
            fs::remove_file(state_dir.join(&path))?;
            fs::write(state_dir.join(&path), "")?;
            lost.push(name.into_owned());
        }
    }
    Ok(lost)
}

fn read_tree(root: &Path, below: &Path, files: &mut Vec<(PathBuf, Vec<u8>)>) -> io::Result<()> {
    for entry in fs::read_dir(root.join(below))? {
        let entry = entry?;
        let (kind, path) = (entry.file_type()?, below.join(entry.file_name()));
        if kind.is_dir() {
            read_tree(root, &path, files)?;
        } else if kind.is_file() {
            files.push((path, fs::read(entry.path())?));
        }
    }
    Ok(())
}
