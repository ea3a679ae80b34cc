//! The parameters with which a resource was started, kept until it is stopped.
//!
//! The file holds a version, then each name and value, all ended by NUL.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::context::RawParameters;
use crate::{Context, Explain, Result, files, sys};

const VERSION: &str = "1";

fn path(cx: &Context) -> PathBuf {
    cx.sdk_file("started")
}

pub fn save(cx: &Context, parameters: &RawParameters) -> Result {
    let mut text = format!("{VERSION}\0");
    for (name, value) in parameters {
        text.push_str(&format!("{name}\0{value}\0"));
    }
    match files::replace(&path(cx), &text, 0o600) {
        // Someone who tries an agent by hand should not need root for our sake.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && !sys::is_root() => Ok(()),
        other => other.explain(format!("cannot write {}", path(cx).display())),
    }
}

pub fn exists(cx: &Context) -> bool {
    path(cx).exists()
}

pub fn load(cx: &Context) -> Option<RawParameters> {
    let text = fs::read_to_string(path(cx)).ok()?;
    let body = text.strip_prefix(VERSION)?.strip_prefix('\0')?;
    let mut fields = body.split_terminator('\0');
    let mut parameters = RawParameters::new();
    while let Some(name) = fields.next()
        && let Some(value) = fields.next()
    {
        parameters.insert(name.into(), value.into());
    }
    Some(parameters)
}

pub fn remove(cx: &Context) {
    let _ = fs::remove_file(path(cx));
}
