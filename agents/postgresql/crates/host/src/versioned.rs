//! The form of what the agent stores: JSON with a `version`.

use std::path::Path;

use ocf_sdk::{Error, Explain, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::file_io::read_if_there;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub fn encode(content: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(&Versioned {
        version: VERSION,
        content,
    })? + "\n")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let Versioned { version, content } = serde_json::from_slice(bytes)?;
    if version == VERSION {
        Ok(content)
    } else {
        Err(Error::host(format!("it has the unknown version {version}")))
    }
}

/// Reads a file that may be missing or empty.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = read_if_there(path)?;
    if bytes.is_empty() {
        return Ok(None);
    }
    let content = decode(&bytes).explain(format_args!("cannot read {}", path.display()))?;
    Ok(Some(content))
}

#[cfg(test)]
mod tests {
    use super::*;
    use ocfkit_pg_core::model::Memo;

    #[test]
    fn a_memo_keeps_its_stored_form() {
        let stored = include_str!("../fixtures/memo.json");
        let memo: Memo = decode(stored.as_bytes()).unwrap();
        assert_eq!(encode(&memo).unwrap(), stored);
    }
}
