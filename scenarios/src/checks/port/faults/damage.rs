//! Damages what a port has stored, without knowing its format. No port may be running meanwhile.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use fastrand::Rng;
use memchr::memmem;

use crate::trial::Trial;
use proofrail_stage::process::copy_tree;
use proofrail_stage::{Judged, require};

pub(super) const STATE_DIR: &str = ".proofrail";
/// The page size of most databases.
const BLOCK_BYTES: usize = 4096;
const HEADER_BYTE: usize = 4;
/// How a zstd frame and a gzip member begin.
const FRAME_STARTS: [&[u8]; 2] = [b"\x28\xb5\x2f\xfd", b"\x1f\x8b\x08"];
/// About the size of a scenario's bundle once it is compressed.
const FRAME_BYTES: usize = 4096;

/// Stored files, by path below `.proofrail/`.
pub(super) type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A copy of every regular file under the workspace's `.proofrail/`.
pub(crate) struct Stored {
    state_dir: PathBuf,
    backup: PathBuf,
    files: Files,
}

/// One byte of one stored file.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    path: &'a Path,
    bytes: &'a [u8],
    offset: usize,
    /// The bits that a flip changes.
    mask: u8,
}

impl<'a> Place<'a> {
    /// A flip of its lowest bit, which keeps most text valid.
    fn new(path: &'a Path, bytes: &'a [u8], offset: usize) -> Self {
        Self { path, bytes, offset, mask: 1 }
    }

    /// The same byte, with a flip that makes it zero.
    pub(crate) fn zeroed(self) -> Self {
        Self { mask: self.bytes[self.offset], ..self }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, offset, mask, .. } = self;
        write!(formatter, "the bits {mask:#04x} of byte {offset} of {STATE_DIR}/{}", path.display())
    }
}

impl Stored {
    /// Takes the copy, which fails the case if the port has stored nothing there.
    pub(crate) fn copy(trial: &Trial) -> Judged<Self> {
        Self::copy_from(trial, trial.workspace())
    }

    /// Takes a copy of another workspace's store.
    pub(super) fn copy_from(trial: &Trial, dir: &Path) -> Judged<Self> {
        let (state_dir, files) = (dir.join(STATE_DIR), read_files(dir)?);
        let has_bytes = files.values().any(|bytes| bytes.iter().any(|byte| *byte != 0));
        require(has_bytes, "the port keeps nothing under .proofrail/", "its state", "no bytes")?;
        let backup = tempfile::tempdir_in(trial.scratch())?.keep();
        copy_tree(&state_dir, &backup)?;
        Ok(Self { state_dir, backup, files })
    }

    /// Restores the folder from the copy.
    pub(crate) fn put_back(&self) -> io::Result<()> {
        if self.state_dir.exists() {
            fs::remove_dir_all(&self.state_dir)?;
        }
        copy_tree(&self.backup, &self.state_dir)
    }

    pub(crate) fn largest_file_bytes(&self) -> u64 {
        self.files.values().map(|bytes| bytes.len() as u64).max().unwrap_or(0)
    }

    /// Picks seeded places among the non-zero bytes, because zeros are mostly unused space.
    pub(crate) fn seeded_places(&self, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        let used = self.files.iter().flat_map(|(path, bytes)| {
            let offsets = (0..bytes.len()).filter(|offset| bytes[*offset] != 0);
            offsets.map(|offset| Place::new(path, bytes, offset))
        });
        rng.choose_multiple(used, count)
    }

    /// One byte in the header of seeded blocks. An index has too few bytes to be hit by chance, but
    /// it has a block to itself, and in SQLite this byte counts the block's rows.
    pub(crate) fn block_headers(&self, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        let headers = self.files.iter().flat_map(|(path, bytes)| {
            let offsets = (HEADER_BYTE..bytes.len()).step_by(BLOCK_BYTES);
            offsets.filter(|offset| bytes[*offset] != 0).map(|at| Place::new(path, bytes, at))
        });
        rng.choose_multiple(headers, count)
    }

    /// Picks seeded places in compressed records, where no text can be aimed at.
    pub(crate) fn compressed_places(&self, rng: &mut Rng, count: usize) -> Vec<Place<'_>> {
        let places = self.files.iter().flat_map(|(path, bytes)| {
            let starts = FRAME_STARTS.iter().flat_map(|start| memmem::find_iter(bytes, start));
            let offsets = starts.flat_map(|start| start..bytes.len().min(start + FRAME_BYTES));
            offsets.map(|offset| Place::new(path, bytes, offset))
        });
        rng.choose_multiple(places, count)
    }

    /// The bytes that differ from an earlier copy, those of the least changed blocks first. What
    /// points to a new record is far smaller than the record.
    pub(crate) fn changed_since(&self, earlier: &Self) -> Vec<Place<'_>> {
        let mut blocks = Vec::new();
        for (path, bytes) in &self.files {
            let old = earlier.files.get(path).map_or(&[][..], Vec::as_slice);
            for start in (0..bytes.len()).step_by(BLOCK_BYTES) {
                let block = start..bytes.len().min(start + BLOCK_BYTES);
                let changed = block.filter(|at| bytes[*at] != old.get(*at).copied().unwrap_or(0));
                blocks.push(Vec::from_iter(changed.map(|at| Place::new(path, bytes, at))));
            }
        }
        blocks.sort_by_key(Vec::len);
        blocks.concat()
    }

    /// Finds every place where `text` is stored verbatim.
    pub(crate) fn places_of(&self, text: &str) -> Vec<Place<'_>> {
        let places = self.files.iter().flat_map(|(path, bytes)| {
            memmem::find_iter(bytes, text).map(|offset| Place::new(path, bytes, offset))
        });
        places.collect()
    }

    /// Picks a seeded few of those places, and one in each other file that contains the text. A
    /// store's many dead copies must not draw every flip away from the one file that is served.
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
            Some(Place::new(path, bytes, bytes.iter().rposition(|byte| *byte != 0)? / 2))
        });
        used.collect()
    }

    /// Restores the copy with each place flipped.
    pub(crate) fn flip(&self, places: &[Place]) -> io::Result<()> {
        self.put_back()?;
        for of_file in places.chunk_by(|a, b| a.path == b.path) {
            let mut bytes = of_file[0].bytes.to_vec();
            of_file.iter().for_each(|place| bytes[place.offset] ^= place.mask);
            fs::write(self.state_dir.join(of_file[0].path), bytes)?;
        }
        Ok(())
    }

    /// Restores the copy with one file truncated before `place`.
    pub(crate) fn cut(&self, place: Place) -> io::Result<()> {
        self.put_back()?;
        fs::write(self.state_dir.join(place.path), &place.bytes[..place.offset])
    }
}

pub(super) fn read_files(workspace: &Path) -> io::Result<Files> {
    let (state_dir, mut files) = (workspace.join(STATE_DIR), Files::new());
    if state_dir.is_dir() {
        read_tree(&state_dir, Path::new(""), &mut files)?;
    }
    Ok(files)
}

fn read_tree(root: &Path, below: &Path, files: &mut Files) -> io::Result<()> {
    for entry in fs::read_dir(root.join(below))? {
        let entry = entry?;
        let (kind, path) = (entry.file_type()?, below.join(entry.file_name()));
        if kind.is_dir() {
            read_tree(root, &path, files)?;
        } else if kind.is_file() {
            files.insert(path, fs::read(entry.path())?);
        }
    }
    Ok(())
}
