//! Checksums of a run's inputs, by which `merge` tells whether shards belong together.

use std::collections::BTreeMap;
use std::path::Path;

use ocfkit_findings::{Fingerprint, Waiver};
use ocfkit_ocf::is_secret_name;
use ocfkit_ocf::secrets::MASK;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::files;
use ocfkit_suite::{SubjectConfig, Suite};

use super::checker::Checker;

const MAX_AGENT_BYTES: usize = 4 << 20;

/// One subject of the whole run.
pub struct PlannedSubject {
    pub name: String,
    pub file: Option<String>,
    /// `None` if it has neither an entry in the suite nor a recipe.
    pub config: Option<SubjectConfig>,
}

pub fn compute(checker: &Checker, suite: &Suite, subjects: &[PlannedSubject]) -> Fingerprint {
    let local_dirs = local_dirs(suite);
    let by_name: BTreeMap<String, &PlannedSubject> = subjects
        .iter()
        .map(|subject| (name_within_suite(&subject.name, suite), subject))
        .collect();

    let mut suite_items: Vec<String> = suite.waivers.iter().map(describe_waiver).collect();
    suite_items.push(describe_releases(&suite.releases));
    for config in by_name.values().flat_map(|subject| &subject.config) {
        suite_items.extend(describe_config(config, checker));
    }
    let scripts = by_name
        .values()
        .map(|subject| read_script(subject.file.as_deref()));
    Fingerprint {
        options: checksum(describe_options(checker, subjects), &local_dirs),
        subjects: checksum(by_name.keys().cloned(), &local_dirs),
        suite: checksum(suite_items, &local_dirs),
        agents: checksum(scripts, &local_dirs),
    }
}

/// The directories that may differ from machine to machine, without a slash at the end.
fn local_dirs(suite: &Suite) -> Vec<String> {
    [
        std::path::absolute(suite.dir.join(".")),
        std::env::current_dir(),
    ]
    .into_iter()
    .flatten()
    .map(|dir| dir.to_string_lossy().trim_end_matches('/').to_owned())
    .filter(|dir| !dir.is_empty())
    .collect()
}

/// The names of what a suite lints begin with the path of the suite's directory.
fn name_within_suite(name: &str, suite: &Suite) -> String {
    let path = Path::new(name);
    let relative = path.strip_prefix(&suite.dir).unwrap_or(path);
    relative.to_string_lossy().trim_start_matches("./").into()
}

fn checksum(items: impl IntoIterator<Item = String>, local_dirs: &[String]) -> u32 {
    let mut checksum = flate2::Crc::new();
    for mut item in items {
        for dir in local_dirs {
            item = item.replace(&format!("{dir}/"), "./");
        }
        checksum.update(item.as_bytes());
        checksum.update(b"\0");
    }
    checksum.sum()
}

fn describe_options(checker: &Checker, subjects: &[PlannedSubject]) -> Vec<String> {
    let configs = subjects.iter().flat_map(|subject| &subject.config);
    let mut all_settings: Vec<&Settings> = configs.map(|config| &config.settings).collect();
    all_settings.push(&checker.settings);
    let mut items = describe_settings(&checker.settings, &all_settings);

    let mut selection = checker.selection.clone();
    selection.only.sort();
    selection.skip.sort();
    items.extend(selection.only.iter().map(|rule| format!("only {rule}")));
    items.extend(selection.skip.iter().map(|rule| format!("skip {rule}")));

    let options = &checker.options;
    let search = (
        options.quick,
        options.deep,
        options.explore,
        options.seed,
        checker.on_cluster,
    );
    items.push(format!("{search:?}"));
    items.push(describe_releases(&checker.releases));
    items
}

fn describe_config(config: &SubjectConfig, checker: &Checker) -> Vec<String> {
    let mut items = describe_settings(&config.settings, &[&config.settings, &checker.settings]);
    items.push(format!("{:?}", (config.quick, config.deep, &config.skip)));
    items.push(describe_releases(&config.releases));
    items.extend(config.waivers.iter().map(describe_waiver));
    // A step may set a secret of its own, so the steps are only counted.
    for test in &config.tests {
        items.push(format!("test {} {}", test.name, test.steps.len()));
    }
    items
}

/// Anyone can try guesses against a checksum, so this leaves out each value that holds a secret of
/// any of `secret_sources`.
fn describe_settings(settings: &Settings, secret_sources: &[&Settings]) -> Vec<String> {
    let hide_if_secret = |value: String| {
        if secret_sources
            .iter()
            .any(|source| holds_secret(&value, source))
        {
            MASK.into()
        } else {
            value
        }
    };
    let mut items = Vec::new();
    for argument in settings.arguments() {
        let name = argument.name.unwrap_or_default();
        let value = argument.value.map(hide_if_secret).unwrap_or_default();
        items.push(format!("{} {name} {value}", argument.flag));
    }
    for mock in &settings.mocks {
        items.push(format!("mock {}", hide_if_secret(mock.name())));
    }
    items
}

fn holds_secret(value: &str, source: &Settings) -> bool {
    let mut pairs = source.parameters.iter().chain(&source.env);
    let holds_literally = pairs
        .any(|(name, secret)| is_secret_name(name) && !secret.is_empty() && value.contains(secret));
    // Masking finds the quoted and encoded forms, but not a short secret inside a word.
    holds_literally || source.secrets().mask(value) != value
}

/// Only what was asked for, since the installed release may differ from machine to machine.
fn describe_releases(releases: &ReleaseSet) -> String {
    releases
        .requested()
        .map(|release| format!("{release} "))
        .collect()
}

fn describe_waiver(waiver: &Waiver) -> String {
    let scope = (
        &waiver.rule,
        &waiver.id,
        &waiver.subject,
        &waiver.containing,
    );
    format!("waiver {scope:?}")
}

/// Empty for a compiled agent, because two builds of one source need not be equal.
fn read_script(file: Option<&str>) -> String {
    let bytes = file
        .and_then(|file| files::read(file.as_ref(), MAX_AGENT_BYTES).ok())
        .unwrap_or_default();
    if bytes.starts_with(b"\x7fELF") {
        String::new()
    } else {
        String::from_utf8_lossy(&bytes).into()
    }
}
