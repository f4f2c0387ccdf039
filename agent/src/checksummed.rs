//! JSON under a checksum, for the small files that are kept beside the stores.

use std::io;

use proofrail_core::digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The digest of the JSON on one line, and then the JSON.
pub(crate) fn to_bytes(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_vec(value)?;
    Ok([digest::of_bytes(&json).as_bytes(), b"\n", &json].concat())
}

pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let mut lines = bytes.splitn(2, |byte| *byte == b'\n');
    match (lines.next(), lines.next()) {
        (Some(checksum), Some(json)) if checksum == digest::of_bytes(json).as_bytes() => {
            Ok(serde_json::from_slice(json)?)
        }
        _ => Err(io::Error::other("its checksum does not match")),
    }
}
