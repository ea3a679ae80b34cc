//! Reading what earlier releases stored on a node.
//!
//! PAF's parameter `recovery_template`, which a CIB may still hold, is accepted in `parameters.rs`.

use std::fs;
use std::path::Path;

use ocf_sdk::Result;
use ocfkit_pg_core::model::Memo;

use crate::file_io::read_if_there;

/// The memo of a release that kept each of its parts in a file of its own.
pub fn read_memo(state_dir: &Path) -> Memo {
    let read = |name: &str| fs::read(state_dir.join(name)).ok();
    let split = |nodes: Vec<u8>| {
        String::from_utf8_lossy(&nodes)
            .split_whitespace()
            .map(String::from)
            .collect()
    };
    Memo {
        peers: read("nodes").map(split),
        is_following: read("following").is_some(),
        ..Memo::default()
    }
}

/// The administrator's primary_conninfo, from a release that kept nothing else of the layout. It
/// may be empty.
pub fn read_conninfo(keep_dir: &Path) -> Result<String> {
    let bytes = read_if_there(&keep_dir.join("conninfo"))?;
    Ok(String::from_utf8(bytes)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separate_files_make_a_memo() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(read_memo(dir.path()), Memo::default());
        fs::write(dir.path().join("nodes"), "a b\n").unwrap();
        fs::write(dir.path().join("following"), "").unwrap();
        let memo = read_memo(dir.path());
        assert_eq!(memo.peers.unwrap(), ["a", "b"]);
        assert!(memo.is_following);
    }

    #[test]
    fn a_connection_string_is_read_if_there_is_one() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(read_conninfo(dir.path()).unwrap(), "");
        fs::write(dir.path().join("conninfo"), "host=vip").unwrap();
        assert_eq!(read_conninfo(dir.path()).unwrap(), "host=vip");
    }
}
