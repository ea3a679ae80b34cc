//! Settings from the keys of a suite or a recipe, and back into TOML.

use std::collections::BTreeMap;

use ocfkit_ocf::{Action, duration};
use ocfkit_sandbox::DiskSize;
use ocfkit_source::toml_file::{OneOrMany, Table, TomlDuration, string_pairs};
use serde::de::{Error, MapAccess};
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::definition::{DEFINITIONS, Definition, Field, Settings, Timeouts};
use crate::single_value::ValueReader;

/// The second key of `Field::Timeouts`.
const TIMEOUTS_BY_ACTION: &str = "timeouts";

impl Definition {
    fn keys(&self) -> Vec<&'static str> {
        match self.field {
            Field::Timeouts(_) => vec![self.key, TIMEOUTS_BY_ACTION],
            _ => vec![self.key],
        }
    }
}

/// The settings in one table of a suite or a recipe.
///
/// The table has other keys too. Its reader hands over one key at a time, because
/// `#[serde(flatten)]` would lose the line of a mistake.
#[derive(Default)]
pub struct SettingKeys {
    values: Settings,
    /// The fields that the table names, which count even if they are `false` or empty.
    given: Vec<Field>,
}

impl SettingKeys {
    pub fn names() -> impl Iterator<Item = &'static str> {
        DEFINITIONS.iter().flat_map(Definition::keys)
    }

    /// Reads the value of `key`, which `table` has just yielded.
    pub fn read<'de, A: MapAccess<'de>>(
        &mut self,
        key: &str,
        table: &mut A,
    ) -> Result<(), A::Error> {
        let definition = DEFINITIONS
            .iter()
            .find(|definition| definition.keys().contains(&key))
            .ok_or_else(|| A::Error::custom(format!("unknown field `{key}`")))?;
        let values = &mut self.values;
        match definition.field {
            Field::Switch(switch) => *switch(values) = table.next_value()?,
            Field::Value(value) => table.next_value_seed(ValueReader(value(values)))?,
            Field::Time(time) => *time(values) = Some(table.next_value::<TomlDuration>()?.0),
            Field::List(list) => *list(values) = table.next_value::<OneOrMany>()?.0,
            Field::Pairs(pairs) => {
                *pairs(values) = string_pairs(&table.next_value::<Table>()?).collect()
            }
            Field::Timeouts(timeouts) if key == TIMEOUTS_BY_ACTION => {
                for (action, time) in table.next_value::<BTreeMap<String, TomlDuration>>()? {
                    timeouts(values).insert(Some(Action::from_word(&action)), time.0);
                }
            }
            Field::Timeouts(timeouts) => {
                timeouts(values).insert(None, table.next_value::<TomlDuration>()?.0);
            }
            Field::Disks(disks) => *disks(values) = table.next_value::<DiskSizes>()?.0,
        }
        self.given.push(definition.field);
        Ok(())
    }

    /// Merges these into earlier settings.
    pub fn apply_to(&self, settings: &mut Settings) {
        let mut later = self.values.clone();
        for field in &self.given {
            field.merge(settings, &mut later);
        }
    }
}

/// A type of its own, so that a wrong size is reported with its line.
struct DiskSizes(Vec<DiskSize>);

impl<'de> Deserialize<'de> for DiskSizes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts = OneOrMany::deserialize(deserializer)?.0;
        let sizes: Result<_, String> = texts.iter().map(|text| text.parse()).collect();
        sizes.map(Self).map_err(D::Error::custom)
    }
}

impl Settings {
    /// The keys that give these settings, each with its value.
    pub fn to_toml(&self) -> Vec<(&'static str, Value)> {
        let mut settings = self.clone();
        let mut keys = Vec::new();
        for definition in DEFINITIONS {
            if let Some(value) = toml_value(definition.field, &mut settings) {
                keys.push((definition.key, value));
            }
            if let Field::Timeouts(timeouts) = definition.field
                && let Some(table) = timeouts_by_action(timeouts(&mut settings))
            {
                keys.push((TIMEOUTS_BY_ACTION, table));
            }
        }
        keys
    }
}

/// `None` if the key can be left out.
fn toml_value(field: Field, settings: &mut Settings) -> Option<Value> {
    if !field.is_set(settings) {
        return None;
    }
    Some(match field {
        Field::Switch(_) => true.into(),
        Field::Value(value) => value(settings).text()?.into(),
        Field::Time(time) => duration::format((*time(settings))?).into(),
        Field::List(list) => list(settings).clone().into(),
        Field::Pairs(pairs) => pairs(settings).clone().into(),
        Field::Timeouts(timeouts) => duration::format(*timeouts(settings).get(&None)?).into(),
        Field::Disks(disks) => {
            let sizes: Vec<String> = disks(settings).iter().map(DiskSize::to_string).collect();
            sizes.into()
        }
    })
}

fn timeouts_by_action(timeouts: &Timeouts) -> Option<Value> {
    let mut table = toml::Table::new();
    for (action, &time) in timeouts {
        if let Some(action) = action {
            table.insert(action.name().into(), duration::format(time).into());
        }
    }
    (!table.is_empty()).then(|| table.into())
}
