//! Takes the fingerprint of a run that is split into shards.

use std::collections::BTreeMap;
use std::path::Path;

use ocfkit_findings::{Fingerprint, Waiver};
use ocfkit_ocf::secrets::MASK;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::files;
use ocfkit_suite::{SubjectConfig, Suite};

use super::checker::Checker;

const MAX_AGENT_BYTES: usize = 4 << 20;

/// One subject of the whole run.
pub struct Entry {
    pub name: String,
    pub file: Option<String>,
    /// `None` if it has neither an entry in the suite nor a recipe.
    pub run: Option<SubjectConfig>,
}

pub fn take(checker: &Checker, suite: &Suite, entries: &[Entry]) -> Fingerprint {
    // Each machine may have the inputs in another place.
    let own_dirs = std::path::absolute(suite.dir.join("."))
        .into_iter()
        .chain(std::env::current_dir());
    let own_dirs =
        Vec::from_iter(own_dirs.map(|dir| dir.to_string_lossy().trim_end_matches('/').to_owned()));
    // The paths of a suite's `lint` begin with the way to the suite.
    let name_in_suite = |entry: &Entry| {
        let path = Path::new(&entry.name);
        path.strip_prefix(&suite.dir)
            .unwrap_or(path)
            .to_string_lossy()
            .trim_start_matches("./")
            .to_owned()
    };
    let by_name: BTreeMap<String, &Entry> = entries
        .iter()
        .map(|entry| (name_in_suite(entry), entry))
        .collect();

    let mut of_suite = Vec::from_iter(suite.waivers.iter().map(describe_waiver));
    of_suite.push(describe_releases(&suite.chosen));
    of_suite.extend(
        by_name
            .values()
            .flat_map(|entry| &entry.run)
            .flat_map(|run| describe_run(run, checker)),
    );
    Fingerprint {
        options: checksum(describe_options(checker, entries), &own_dirs),
        subjects: checksum(by_name.keys().cloned(), &own_dirs),
        suite: checksum(of_suite, &own_dirs),
        agents: checksum(
            by_name.values().map(|entry| script(entry.file.as_deref())),
            &own_dirs,
        ),
    }
}

fn checksum(items: impl IntoIterator<Item = String>, own_dirs: &[String]) -> u32 {
    let mut checksum = flate2::Crc::new();
    for mut item in items {
        for dir in own_dirs.iter().filter(|dir| !dir.is_empty()) {
            item = item.replace(&format!("{dir}/"), "./");
        }
        checksum.update(item.as_bytes());
        checksum.update(b"\0");
    }
    checksum.sum()
}

/// Anyone can try guesses against a checksum, so a value that holds a secret of any of these settings is left out.
fn without_secrets(value: &str, all: &[&Settings]) -> String {
    let holds_secret = |settings: &&Settings| {
        let mut pairs = settings.parameters.iter().chain(&settings.env);
        let is_literal = pairs.any(|(name, secret)| {
            ocfkit_ocf::is_secret_name(name) && !secret.is_empty() && value.contains(secret)
        });
        // Masking finds the quoted and encoded forms, but not a short secret inside a word.
        is_literal || settings.secrets().mask(value) != value
    };
    if all.iter().any(holds_secret) {
        MASK.into()
    } else {
        value.into()
    }
}

fn describe_options(checker: &Checker, entries: &[Entry]) -> Vec<String> {
    let options = &checker.options;
    let mut selection = checker.selection.clone();
    selection.only.sort();
    selection.skip.sort();
    let of_runs = entries
        .iter()
        .flat_map(|entry| &entry.run)
        .map(|run| &run.settings);
    let mut items = describe_settings(
        &checker.settings,
        &Vec::from_iter(of_runs.chain([&checker.settings])),
    );
    items.extend(selection.only.iter().map(|rule| format!("only {rule}")));
    items.extend(selection.skip.iter().map(|rule| format!("skip {rule}")));
    items.push(format!(
        "{:?}",
        (
            options.quick,
            options.deep,
            options.explore,
            options.seed,
            checker.on_cluster
        )
    ));
    items.push(describe_releases(&checker.chosen));
    items
}

fn describe_run(run: &SubjectConfig, checker: &Checker) -> Vec<String> {
    let mut items = describe_settings(&run.settings, &[&run.settings, &checker.settings]);
    items.push(format!("{:?}", (run.quick, run.deep, &run.skip)));
    items.push(describe_releases(&run.chosen));
    items.extend(run.waivers.iter().map(describe_waiver));
    // A step may set a secret of its own, so the steps are only counted.
    items.extend(
        run.tests
            .iter()
            .map(|test| format!("test {} {}", test.name, test.steps.len())),
    );
    items
}

/// `with_secrets` are all the settings whose secrets these may repeat, themselves included.
fn describe_settings(settings: &Settings, with_secrets: &[&Settings]) -> Vec<String> {
    let Settings {
        instance,
        crash,
        serves,
        write,
        read,
        ..
    } = settings;
    let mut values: Vec<(String, &String)> = Vec::new();
    values.extend(
        settings
            .parameters
            .iter()
            .map(|(name, value)| (format!("parameter {name}"), value)),
    );
    values.extend(
        settings
            .env
            .iter()
            .map(|(name, value)| (format!("env {name}"), value)),
    );
    values.extend(
        settings
            .setup
            .iter()
            .map(|command| ("setup".into(), command)),
    );
    values.extend(
        settings
            .setup_each
            .iter()
            .map(|command| ("setup-each".into(), command)),
    );
    let optional = [
        ("instance", instance),
        ("crash", crash),
        ("serves", serves),
        ("write", write),
        ("read", read),
    ];
    values.extend(
        optional
            .into_iter()
            .filter_map(|(label, value)| Some((label.into(), value.as_ref()?))),
    );

    let describe = |(label, value): (String, &String)| {
        format!("{label} {}", without_secrets(value, with_secrets))
    };
    let mut items = Vec::from_iter(values.into_iter().map(describe));
    items.extend(
        settings
            .mocks
            .iter()
            .map(|mock| format!("mock {}", without_secrets(&mock.name(), with_secrets))),
    );
    let Settings {
        no_loss,
        plain,
        no_lines,
        unconfined,
        timeouts,
        max_wait,
        ..
    } = settings;
    items.push(format!(
        "{:?}",
        (no_loss, plain, no_lines, unconfined, timeouts, max_wait)
    ));
    items.extend(settings.equipment.options());
    items
}

/// Only what was asked for, since the installed release may differ from machine to machine.
fn describe_releases(chosen: &ReleaseSet) -> String {
    let releases = if chosen.is_empty() {
        Vec::new()
    } else {
        chosen.releases()
    };
    releases
        .iter()
        .map(|release| format!("{release} "))
        .collect()
}

fn describe_waiver(waiver: &Waiver) -> String {
    format!(
        "waiver {:?}",
        (
            &waiver.rule,
            &waiver.id,
            &waiver.subject,
            &waiver.containing
        )
    )
}

/// Empty for a compiled agent, because two builds of one source need not be equal.
fn script(file: Option<&str>) -> String {
    let bytes = file
        .and_then(|file| files::read(file.as_ref(), MAX_AGENT_BYTES).ok())
        .unwrap_or_default();
    if bytes.starts_with(b"\x7fELF") {
        String::new()
    } else {
        String::from_utf8_lossy(&bytes).into()
    }
}
