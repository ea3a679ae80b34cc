//! The parameters with which a resource was started, kept until it is stopped.
//!
//! The file holds a version, then each name and value, all ended by NUL.

use std::io::ErrorKind;
use std::path::PathBuf;

use crate::parameters::Given;
use crate::{Context, Explain, Result, sys};

const VERSION: &str = "1";

fn path(cx: &Context) -> PathBuf {
    cx.own_file("started")
}

pub fn save(cx: &Context, given: &Given) -> Result {
    let fields = [VERSION].into_iter().chain(
        given
            .iter()
            .flat_map(|(name, value)| [name.as_str(), value]),
    );
    match sys::replace_file(
        &path(cx),
        &fields.flat_map(|field| [field, "\0"]).collect::<String>(),
        0o600,
    ) {
        // Someone who tries an agent by hand should not need root for our sake.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !sys::is_root() => Ok(()),
        other => other.explain(format!("cannot write {}", path(cx).display())),
    }
}

pub fn exists(cx: &Context) -> bool {
    path(cx).exists()
}

pub fn load(cx: &Context) -> Option<Given> {
    let text = std::fs::read_to_string(path(cx)).ok()?;
    let fields: Vec<&str> = text
        .strip_prefix(VERSION)?
        .strip_prefix('\0')?
        .split_terminator('\0')
        .collect();
    Some(
        fields
            .chunks_exact(2)
            .map(|pair| (pair[0].into(), pair[1].into()))
            .collect(),
    )
}

pub fn remove(cx: &Context) {
    let _ = std::fs::remove_file(path(cx));
}
