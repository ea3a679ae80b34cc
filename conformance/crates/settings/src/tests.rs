//! Most of these go through the definitions, and so cover a new setting by themselves.

use std::fmt;

use clap::{Args, Command, FromArgMatches};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};

use crate::definition::{AWKWARD_TEXT, DEFINITIONS, Definition, Field};
use crate::{SettingFlags, SettingKeys, Settings, SettingsOrigin};

/// A value for each use of the flag.
fn sample_values(definition: &Definition) -> Vec<Option<&'static str>> {
    let values = match definition.field {
        Field::Switch(_) => return vec![None],
        Field::Value(_) => vec![definition.example],
        Field::Time(_) => vec!["1500ms"],
        Field::List(_) => vec!["z", AWKWARD_TEXT],
        Field::Pairs(_) => vec!["empty=", "odd name.é=it's \"a=b\"\n"],
        Field::Timeouts(_) => vec!["2min", "start=5", "probe=1s", "custom=250ms"],
        Field::Disks(_) => vec!["2G", "64M"],
    };
    values.into_iter().map(Some).collect()
}

fn sample_words(definition: &Definition) -> Vec<String> {
    let mut words = Vec::new();
    for value in sample_values(definition) {
        words.push(format!("--{}", definition.flag));
        words.extend(value.map(String::from));
    }
    words
}

/// Each setting alone, and then all together.
fn samples() -> Vec<Settings> {
    let mut commands: Vec<Vec<String>> = DEFINITIONS.iter().map(sample_words).collect();
    commands.push(commands.concat());
    commands.into_iter().map(from_words).collect()
}

fn from_words(words: Vec<String>) -> Settings {
    let command = SettingFlags::augment_args(Command::new("test").no_binary_name(true));
    let matches = command.try_get_matches_from(words).unwrap();
    SettingFlags::from_arg_matches(&matches).unwrap().0
}

fn from_command_line(line: &str) -> Settings {
    from_words(shlex::split(line).unwrap())
}

fn to_command_line(settings: &Settings) -> String {
    let words: Vec<String> = settings
        .arguments()
        .iter()
        .map(ToString::to_string)
        .collect();
    words.join(" ")
}

fn read_keys(text: &str) -> SettingKeys {
    struct KeysVisitor;
    impl<'de> Visitor<'de> for KeysVisitor {
        type Value = SettingKeys;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a table")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut table: A) -> Result<SettingKeys, A::Error> {
            let mut keys = SettingKeys::default();
            while let Some(key) = table.next_key::<String>()? {
                keys.read(&key, &mut table)?;
            }
            Ok(keys)
        }
    }
    let deserializer = toml::Deserializer::parse(text).unwrap();
    deserializer.deserialize_map(KeysVisitor).unwrap()
}

/// The value of each setting, read directly from its field.
fn values(settings: &Settings) -> Vec<String> {
    let settings = &mut settings.clone();
    let show = |definition: &Definition| match definition.field {
        Field::Switch(field) => format!("{:?}", field(settings)),
        Field::Value(field) => format!("{:?}", field(settings)),
        Field::Time(field) => format!("{:?}", field(settings)),
        Field::List(field) => format!("{:?}", field(settings)),
        Field::Pairs(field) => format!("{:?}", field(settings)),
        Field::Timeouts(field) => format!("{:?}", field(settings)),
        Field::Disks(field) => format!("{:?}", field(settings)),
    };
    DEFINITIONS.iter().map(show).collect()
}

#[test]
fn each_flag_has_help_and_sets_a_field_of_its_own() {
    for definition in DEFINITIONS {
        assert!(!definition.help.is_empty(), "{}", definition.flag);
        let mut settings = from_words(sample_words(definition));
        let set: Vec<&str> = DEFINITIONS
            .iter()
            .filter(|other| other.field.is_set(&mut settings))
            .map(|other| other.flag)
            .collect();
        assert_eq!(set, [definition.flag]);
    }
}

#[test]
fn the_words_of_a_repeat_command_give_the_same_settings() {
    for settings in samples() {
        let line = to_command_line(&settings);
        assert_eq!(
            values(&from_command_line(&line)),
            values(&settings),
            "{line}"
        );
    }
}

#[test]
fn written_toml_gives_the_same_settings() {
    for settings in samples() {
        let keys = settings.to_toml().into_iter();
        let text: String = keys
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        let mut read = Settings::default();
        read_keys(&text).apply_to(&mut read);
        assert_eq!(values(&read), values(&settings), "{text}");
    }
}

#[test]
fn a_flag_by_name_does_what_it_does_on_the_command_line() {
    for definition in DEFINITIONS {
        let mut settings = Settings::default();
        for value in sample_values(definition) {
            settings.apply_flag(definition.flag, value).unwrap();
        }
        assert_eq!(
            values(&settings),
            values(&from_words(sample_words(definition)))
        );
    }
}

#[test]
fn merging_loses_nothing_of_either_side() {
    for sample in samples() {
        let mut settings = Settings::default();
        settings.merge(sample.clone());
        settings.merge(Settings::default());
        SettingKeys::default().apply_to(&mut settings);
        assert_eq!(values(&settings), values(&sample));
    }
}

#[test]
fn later_values_replace_or_add_to_earlier_ones() {
    let earlier = from_command_line(
        "-o a=1 -o b=1 --setup one --crash one --timeout 1 --timeout stop=1 --disk 1M --disk 2M",
    );
    let merged = "-o a=1 -o b=2 --setup one --setup two --crash two \
                  --timeout 2s --timeout stop=1s --disk 3M";

    let mut by_flags = earlier.clone();
    by_flags.merge(from_command_line(
        "-o b=2 --setup two --crash two --timeout 2 --disk 3M",
    ));
    let mut by_keys = earlier;
    read_keys("parameters.b = 2\nsetup = 'two'\ncrash = 'two'\ntimeout = 2\ndisks = '3M'")
        .apply_to(&mut by_keys);

    assert_eq!(
        shlex::split(&to_command_line(&by_flags)),
        shlex::split(merged)
    );
    assert_eq!(values(&by_keys), values(&by_flags));
}

#[test]
fn a_key_can_undo_a_switch_and_take_disks_away() {
    let mut settings = from_command_line("--plain --vm --disk 1M");
    read_keys("plain = false\ndisks = []").apply_to(&mut settings);
    assert_eq!(to_command_line(&settings), "--vm");
}

#[test]
fn a_repeat_command_has_a_fixed_order_and_no_password() {
    let mut later = from_command_line(
        "--systemd --vm --disk 1M --no-loss --no-lines --plain --max-wait 2 --timeout 1 --read r \
         --write w --serves s --crash c --setup-each e --setup u -n i --env A=b -o password=hunter2",
    );
    later.no_sandbox = true;
    later.pacemaker = crate::ReleaseSet::parse("2.1.7")
        .unwrap()
        .requested()
        .next();
    let origin = SettingsOrigin {
        suite: None,
        subject: "agent".into(),
        added: Vec::new(),
    };
    let mut settings = Settings {
        origin: Some(origin),
        ..Settings::default()
    };
    settings.merge(later);
    let expected = "ocfkit check agent -o 'password=********' --env A=b --instance i --setup u \
                    --setup-each e --crash c --serves s --write w --read r --timeout 1s \
                    --max-wait 2s --pacemaker 2.1.7 --plain --no-sandbox --no-lines --no-loss \
                    --disk 1M --vm --systemd";
    let command = settings.origin.unwrap().check_command();
    assert_eq!(shlex::split(&command), shlex::split(expected));
}

#[test]
fn a_cluster_refuses_what_it_would_ignore() {
    let refusal = |line: &str| {
        let result = from_command_line(line).refuse_what_a_cluster_ignores();
        result.err().map(|error| error.to_string())
    };
    assert_eq!(refusal("-o a=b --plain"), None);
    assert_eq!(
        refusal("--disk 64M").unwrap(),
        "--cluster does not take --disk"
    );
    assert_eq!(refusal("--vm").unwrap(), "--cluster does not take --vm");
    assert_eq!(
        refusal("--systemd").unwrap(),
        "--cluster does not take --systemd"
    );
}
