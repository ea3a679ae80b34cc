//! The settings that Pacemaker itself reads: properties, meta-attributes and the `pcmk_`
//! parameters.

use ocfkit_cib::Setting;
use ocfkit_findings::{Finding, Level, RuleInfo};
use ocfkit_ocf::{Pacemaker, ReleaseChange};
use ocfkit_source::document::Flaw;
use ocfkit_source::text::suggestion;

use crate::context::Context;
use crate::known_options::{FENCE_PARAMETERS, META_ATTRIBUTES, OptionTable, PROPERTIES};

pub const VALID: RuleInfo = RuleInfo {
    name: "options-valid",
    level: Level::Must,
    summary: "Pacemaker can read each property, meta-attribute and pcmk_ parameter",
    source: "Pacemaker Explained, Cluster Options and Resource Options",
    explanation: "Pacemaker uses the default in place of a value that it cannot read. It also stores any name, so a \
                  name within two letters of one that it knows is reported as should.",
};

/// An unknown name is taken for a typo if it is within this many edits of a known one.
const MAX_TYPO_DISTANCE: usize = 2;

pub fn check(context: &Context, findings: &mut Vec<Finding>) {
    let cib = context.cib;
    let mut check_one = |owner: &str, known: OptionTable, name: &str, setting: &Setting| {
        findings.extend(check_setting(context, owner, known, name, setting));
    };
    for (name, setting) in &cib.properties {
        check_one("the cluster", PROPERTIES, name, setting);
    }
    for (name, setting) in &cib.resource_defaults {
        check_one("the resource defaults", META_ATTRIBUTES, name, setting);
    }
    for resource in &cib.resources {
        for (name, setting) in &resource.meta {
            check_one(&resource.id, META_ATTRIBUTES, name, setting);
        }
        for (name, setting) in &resource.parameters {
            if resource.is_fence_device() && name.starts_with("pcmk_") {
                check_one(&resource.id, FENCE_PARAMETERS, name, setting);
            }
        }
    }
}

fn check_setting(
    context: &Context,
    owner: &str,
    known: OptionTable,
    name: &str,
    setting: &Setting,
) -> Option<Finding> {
    let value = &setting.value;
    let (level, problem) = match known.value_type(name) {
        Some(_) if name == "migration-threshold" && is_negative(value) => {
            negative_threshold(context)
        }
        Some(value_type) => {
            let expected = value_type.expected_instead_of(value)?;
            (Level::Must, format!("must be {expected}, not {value:?}"))
        }
        None => {
            let hint = typo_hint(name, known)?;
            (Level::Should, format!("means nothing to Pacemaker{hint}"))
        }
    };
    let owner_id = owner.trim_start_matches("the ").replace(' ', "-");
    let message = format!("{name} of {owner} {problem}");
    let flaw = Flaw::at(&setting.span, message)
        .with_name(owner_id)
        .with_name(name);
    Some(Finding {
        level,
        ..context.fail(&VALID, flaw)
    })
}

fn is_negative(value: &str) -> bool {
    ocfkit_cib::parse_score(value).is_some_and(|score| score < 0)
}

fn negative_threshold(context: &Context) -> (Level, String) {
    let changed_in = Pacemaker::first_with(ReleaseChange::NegativeThresholdIgnored);
    let level = if context.release < changed_in {
        Level::Should
    } else {
        Level::Must
    };
    let problem = format!(
        "is negative: Pacemaker takes it for 1 before {changed_in}, and from then on for INFINITY"
    );
    (level, problem)
}

fn typo_hint(name: &str, known: OptionTable) -> Option<String> {
    let similar = known
        .names()
        .filter(|known| strsim::damerau_levenshtein(name, known) <= MAX_TYPO_DISTANCE);
    let hint = suggestion(name, similar);
    (!hint.is_empty()).then_some(hint)
}
