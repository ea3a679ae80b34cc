//! The table `[[agent]]`, which suites and recipes share.

use std::fmt;
use std::sync::LazyLock;

use ocfkit_mocks::MockSpec;
use ocfkit_settings::SettingKeys;
use ocfkit_source::toml_file::OneOrMany;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::steps::TestEntry;
use crate::waivers::WaiverEntry;

/// An agent or one of its parameter sets, as the file has it.
#[derive(Default)]
pub struct Entry {
    pub agent: Option<String>,
    pub name: Option<String>,
    pub recipe: Option<Spanned<bool>>,
    pub packages: OneOrMany,
    pub lacks: Option<Spanned<String>>,
    /// The keys that `ocfkit_settings` defines.
    pub settings: SettingKeys,
    pub quick: Option<bool>,
    pub deep: Option<bool>,
    pub pacemaker: Option<Spanned<OneOrMany>>,
    pub skip: Vec<Spanned<String>>,
    pub mocks: Vec<Spanned<MockSpec>>,
    pub tests: Vec<TestEntry>,
    pub waivers: Vec<WaiverEntry>,
    pub sets: Vec<Spanned<Entry>>,
}

impl Entry {
    /// A key that bears on what is judged, and not on how the resource is set up.
    pub fn key_beyond_setup(&self) -> Option<&'static str> {
        let keys = [
            ("name", self.name.is_some()),
            ("recipe", self.recipe.is_some()),
            ("quick", self.quick.is_some()),
            ("deep", self.deep.is_some()),
            ("pacemaker", self.pacemaker.is_some()),
            ("skip", !self.skip.is_empty()),
            ("test", !self.tests.is_empty()),
            ("waiver", !self.waivers.is_empty()),
            ("set", !self.sets.is_empty()),
        ];
        keys.into_iter()
            .find(|(_, is_given)| *is_given)
            .map(|(key, _)| key)
    }
}

static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut keys = vec!["agent", "name", "recipe", "packages", "lacks"];
    keys.extend(SettingKeys::names());
    keys.extend(["quick", "deep", "pacemaker", "skip"]);
    keys.extend(["mock", "test", "waiver", "set"]);
    keys
});

/// A type of its own, so that an unknown key is reported with its line.
struct KnownKey(String);

impl<'de> Deserialize<'de> for KnownKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let key = String::deserialize(deserializer)?;
        if KEYS.contains(&key.as_str()) {
            Ok(Self(key))
        } else {
            Err(D::Error::unknown_field(&key, &KEYS))
        }
    }
}

// Not derived: with `#[serde(flatten)]` for the settings, mistakes would lose their lines.
impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Entry", &KEYS, EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("struct Entry")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<Entry, A::Error> {
        let mut entry = Entry::default();
        while let Some(KnownKey(key)) = table.next_key()? {
            match key.as_str() {
                "agent" => entry.agent = table.next_value()?,
                "name" => entry.name = table.next_value()?,
                "recipe" => entry.recipe = table.next_value()?,
                "packages" => entry.packages = table.next_value()?,
                "lacks" => entry.lacks = table.next_value()?,
                "quick" => entry.quick = table.next_value()?,
                "deep" => entry.deep = table.next_value()?,
                "pacemaker" => entry.pacemaker = table.next_value()?,
                "skip" => entry.skip = table.next_value()?,
                "mock" => entry.mocks = table.next_value()?,
                "test" => entry.tests = table.next_value()?,
                "waiver" => entry.waivers = table.next_value()?,
                "set" => entry.sets = table.next_value()?,
                setting => entry.settings.read(setting, &mut table)?,
            }
        }
        Ok(entry)
    }
}
