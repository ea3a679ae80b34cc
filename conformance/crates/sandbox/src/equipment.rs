//! What a sandbox can have besides files and a network: disks, a kernel and systemd.

use std::fmt;
use std::str::FromStr;

use ocfkit_source::text::count;
use serde::{Deserialize, Serialize};

/// What `--disk`, `--vm` and `--systemd` ask for.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Equipment {
    pub disks: Vec<DiskSize>,
    pub vm: bool,
    pub systemd: bool,
}

impl Equipment {
    pub const MAX_DISKS: usize = 8;

    /// In the words of a report.
    pub fn describe(&self, is_emulated: bool) -> Vec<String> {
        let mut parts = Vec::new();
        if self.vm && is_emulated {
            parts.push("an emulated virtual machine".into());
        } else if self.vm {
            parts.push("a virtual machine".into());
        }
        if self.systemd {
            parts.push("systemd".into());
        }
        if !self.disks.is_empty() {
            parts.push(count(self.disks.len(), "disk"));
        }
        parts
    }

    /// As on the command line.
    pub fn to_options(&self) -> Vec<String> {
        let mut options: Vec<String> = self
            .disks
            .iter()
            .map(|size| format!("--disk {size}"))
            .collect();
        if self.vm {
            options.push("--vm".into());
        }
        if self.systemd {
            options.push("--systemd".into());
        }
        options
    }
}

/// The size of a scratch disk, from 1M to 1T.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiskSize {
    mebibytes: u64,
}

impl DiskSize {
    const MAX_MEBIBYTES: u64 = 1 << 20;

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let digit_count = text.bytes().take_while(u8::is_ascii_digit).count();
        let (number, unit) = text.split_at(digit_count);
        let mebibytes_per_unit = match unit.trim().to_ascii_lowercase().as_str() {
            "m" | "mb" | "mib" => 1,
            "g" | "gb" | "gib" => 1 << 10,
            "t" | "tb" | "tib" => 1 << 20,
            _ => return None,
        };
        let number: u32 = number.parse().ok()?;
        let mebibytes = u64::from(number) * mebibytes_per_unit;
        (1..=Self::MAX_MEBIBYTES)
            .contains(&mebibytes)
            .then_some(Self { mebibytes })
    }

    pub fn bytes(self) -> u64 {
        self.mebibytes << 20
    }
}

impl FromStr for DiskSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
            .ok_or_else(|| format!("{text:?} is not a size from 1M to 1T, such as 64M or 2G"))
    }
}

impl fmt::Display for DiskSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.mebibytes {
            size if size.is_multiple_of(1024) => write!(f, "{}G", size >> 10),
            size => write!(f, "{size}M"),
        }
    }
}

/// A way in which a scratch disk can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DiskFault {
    Absent,
    ReadOnly,
    /// Every read and write gives an error.
    Failing,
}

impl DiskFault {
    pub const ALL: [Self; 3] = [Self::Absent, Self::ReadOnly, Self::Failing];

    /// Its name in a step and in a finding's id.
    pub fn id_word(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::ReadOnly => "read-only",
            Self::Failing => "failing",
        }
    }

    /// What the disk does, in the words of a report.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Absent => "goes away",
            Self::ReadOnly => "becomes read-only",
            Self::Failing => "begins to fail every read and write",
        }
    }
}

/// The name under which a disk, counted from 1, is the same in every case.
pub(crate) fn disk_path(number: usize) -> String {
    format!("/dev/disk/by-id/ocfkit-disk{number}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_needs_a_unit_and_has_limits() {
        let read = |text: &str| text.parse::<DiskSize>().ok().map(|size| size.to_string());
        let good = ["64M", "64 MiB", "2048mb", "1T"].map(|text| read(text).unwrap());
        assert_eq!(good, ["64M", "64M", "2G", "1024G"]);
        assert_eq!(
            ["64", "0M", "2T", "1.5G", "-1M", "99999999999G", "é"].map(read),
            [const { None }; 7]
        );
    }
}
