//! A file as a host object.

use std::fs;
use std::path::Path;

use crate::files::describe_access;
use crate::host_object::{HostObject, ObjectKind};

/// `None` if nothing is at the path.
pub fn read(path: &Path) -> Option<HostObject> {
    let metadata = fs::symlink_metadata(path).ok()?;
    let access = describe_access(&metadata);
    Some(HostObject::new(
        ObjectKind::File,
        path.to_string_lossy(),
        access,
    ))
}
