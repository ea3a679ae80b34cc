//! Adds to the text of a suite, and leaves every other byte as it is.

use ocfkit_ocf::duration;
use ocfkit_settings::{ReleaseSet, Settings};
use ocfkit_source::toml_file::key;
use toml::Value;

/// Where a subject's entry ends, and what its tests are called there.
#[derive(Clone, Default)]
pub struct Tail {
    /// The line of the entry that follows it.
    pub next_line: Option<usize>,
    pub is_set: bool,
}

pub fn spell_heading(ocf_root: Option<&str>) -> String {
    format!(
        "version = 1\n{}",
        ocf_root
            .map(|root| format!("ocf-root = {}\n", Value::from(root)))
            .unwrap_or_default()
    )
}

pub fn spell_test(tail: &Tail, name: &str, steps: &[String]) -> String {
    let steps: String = steps.iter().map(|step| format!("  {step},\n")).collect();
    let table = if tail.is_set {
        "agent.set.test"
    } else {
        "agent.test"
    };
    format!(
        "[[{table}]]\nname = {}\nsteps = [\n{steps}]\n",
        Value::from(name)
    )
}

/// The entry for an agent that was named on the command line.
pub fn spell_entry(
    agent: &str,
    name: Option<&str>,
    settings: &Settings,
    chosen: &ReleaseSet,
) -> String {
    let Settings {
        parameters,
        env,
        instance,
        setup,
        setup_each,
        crash,
        serves,
        plain,
        timeouts,
        ..
    } = settings;
    let text = |text: &String| Value::from(text.as_str()).to_string();
    let table = |pairs: Vec<(&str, String)>| {
        let pairs = Vec::from_iter(
            pairs
                .iter()
                .map(|(name, value)| format!("{} = {}", key(name), text(value))),
        );
        (!pairs.is_empty()).then(|| format!("{{ {} }}", pairs.join(", ")))
    };
    let commands =
        |all: &Vec<String>| (!all.is_empty()).then(|| Value::from(all.clone()).to_string());
    let by_action = timeouts
        .iter()
        .filter_map(|(action, time)| Some((action.as_ref()?.name(), duration::show(*time))));
    let keys = [
        ("agent", Some(Value::from(agent).to_string())),
        ("name", name.map(|name| Value::from(name).to_string())),
        (
            "parameters",
            table(
                parameters
                    .iter()
                    .map(|(name, value)| (&**name, value.clone()))
                    .collect(),
            ),
        ),
        (
            "env",
            table(
                env.iter()
                    .map(|(name, value)| (&**name, value.clone()))
                    .collect(),
            ),
        ),
        ("instance", instance.as_ref().map(text)),
        ("setup", commands(setup)),
        ("setup-each", commands(setup_each)),
        ("crash", crash.as_ref().map(text)),
        ("serves", serves.as_ref().map(text)),
        ("write", settings.write.as_ref().map(text)),
        ("read", settings.read.as_ref().map(text)),
        ("no-loss", settings.no_loss.then(|| "true".into())),
        ("plain", plain.then(|| "true".into())),
        (
            "disks",
            commands(
                &settings
                    .equipment
                    .disks
                    .iter()
                    .map(ToString::to_string)
                    .collect(),
            ),
        ),
        ("vm", settings.equipment.vm.then(|| "true".into())),
        ("systemd", settings.equipment.systemd.then(|| "true".into())),
        (
            "timeout",
            timeouts.get(&None).map(|time| text(&duration::show(*time))),
        ),
        ("timeouts", table(by_action.collect())),
        (
            "max-wait",
            settings.max_wait.map(|time| text(&duration::show(time))),
        ),
        (
            "pacemaker",
            (!chosen.is_empty()).then(|| {
                Value::from(Vec::from_iter(
                    chosen.releases().iter().map(ToString::to_string),
                ))
                .to_string()
            }),
        ),
    ];
    let lines = keys
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    ["[[agent]]\n".into()].into_iter().chain(lines).collect()
}

/// Puts a block before a line and the comments on it, or else at the end.
pub fn insert(text: &str, before: Option<usize>, block: &str) -> String {
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    let mut at = before.map_or(lines.len(), |line| line - 1);
    while before.is_some() && at > 0 && lines[at - 1].trim_start().starts_with('#') {
        at -= 1;
    }
    let head = lines[..at].concat();
    let rest = lines[at..].concat();
    let breaks = head
        .chars()
        .rev()
        .take_while(|c| "\r\n".contains(*c))
        .filter(|c| *c == '\n')
        .count();
    let block = format!(
        "{}{block}{}",
        "\n".repeat(2_usize.saturating_sub(breaks)),
        if rest.is_empty() { "" } else { "\n" }
    );
    head + &(if text.contains("\r\n") {
        block.replace('\n', "\r\n")
    } else {
        block
    }) + &rest
}
