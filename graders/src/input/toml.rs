//! Reads a TOML file that a person wrote, naming the line of any fault.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use crate::Error;

const MAX_BYTES: u64 = 16 << 20;

/// The file as a `T` and as bare values, unless its `version` is past `newest`.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<(T, toml::Table), Error> {
    let fault = |cause: &dyn std::fmt::Display| Error::in_file(path, cause);
    let mut text = String::new();
    let file = File::open(path).map_err(|error| fault(&error))?;
    let mut decoded =
        DecodeReaderBytesBuilder::new().strip_bom(true).build(file.take(MAX_BYTES + 1));
    decoded.read_to_string(&mut text).map_err(|error| fault(&error))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(fault(&"it is over the limit of 16 MiB"));
    }
    let located = |error: toml::de::Error| match error.span().filter(|span| span.end > 0) {
        Some(span) => {
            let breaks = text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
            Error::at_line(path, breaks as u64 + 1, error.message())
        }
        None => fault(&error.message()),
    };
    let values: toml::Table = toml::from_str(&text).map_err(located)?;
    if values.get("version").and_then(toml::Value::as_integer) > Some(newest.into()) {
        return Err(fault(&"its `version` is for a newer Proofrail"));
    }
    Ok((toml::from_str(&text).map_err(located)?, values))
}
