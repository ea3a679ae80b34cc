//! What a sandbox can have besides files and a network: disks, a kernel and systemd.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Equipment {
    pub disks: Vec<DiskSize>,
    pub vm: bool,
    pub systemd: bool,
}

impl Equipment {
    pub const MAX_DISKS: usize = 8;

    /// Later disks replace these, so that they keep their numbers.
    pub fn extend(&mut self, later: Self) {
        self.vm |= later.vm;
        self.systemd |= later.systemd;
        if !later.disks.is_empty() {
            self.disks = later.disks;
        }
    }

    /// In the words of a report.
    pub fn describe(&self, is_emulated: bool) -> Vec<String> {
        let kernel = if is_emulated {
            "an emulated virtual machine"
        } else {
            "a virtual machine"
        };
        let switches = [(self.vm, kernel), (self.systemd, "systemd")]
            .into_iter()
            .filter(|(on, _)| *on);
        let disks =
            (!self.disks.is_empty()).then(|| ocfkit_source::text::count(self.disks.len(), "disk"));
        switches
            .map(|(_, words)| words.into())
            .chain(disks)
            .collect()
    }

    /// As on the command line.
    pub fn options(&self) -> Vec<String> {
        let switches = [(self.vm, "--vm"), (self.systemd, "--systemd")]
            .into_iter()
            .filter(|(on, _)| *on);
        self.disks
            .iter()
            .map(|size| format!("--disk {size}"))
            .chain(switches.map(|(_, flag)| flag.into()))
            .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiskSize {
    mebibytes: u64,
}

impl DiskSize {
    pub fn bytes(self) -> u64 {
        self.mebibytes << 20
    }
}

impl std::str::FromStr for DiskSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text
            .trim()
            .split_at(text.trim().bytes().take_while(u8::is_ascii_digit).count());
        let shift = match &*unit.trim().to_ascii_lowercase() {
            "m" | "mb" | "mib" => Some(0),
            "g" | "gb" | "gib" => Some(10),
            "t" | "tb" | "tib" => Some(20),
            _ => None,
        };
        let mebibytes = number
            .parse::<u32>()
            .ok()
            .zip(shift)
            .map(|(number, shift)| u64::from(number) << shift);
        let size = mebibytes
            .filter(|it| (1..=1 << 20).contains(it))
            .map(|mebibytes| Self { mebibytes });
        size.ok_or_else(|| format!("{text:?} is not a size from 1M to 1T, such as 64M or 2G"))
    }
}

impl std::fmt::Display for DiskSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.mebibytes {
            size if size.is_multiple_of(1024) => write!(f, "{}G", size >> 10),
            size => write!(f, "{size}M"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DiskFault {
    Absent,
    ReadOnly,
    /// Every read and write gives an error.
    Failing,
}

impl DiskFault {
    pub const ALL: [Self; 3] = [Self::Absent, Self::ReadOnly, Self::Failing];

    pub fn word(self) -> &'static str {
        ["absent", "read-only", "failing"][self as usize]
    }

    pub fn phrase(self) -> &'static str {
        [
            "goes away",
            "becomes read-only",
            "begins to fail every read and write",
        ][self as usize]
    }
}

/// The name under which a disk, counted from 1, is the same in every case.
pub fn disk_path(number: usize) -> String {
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
