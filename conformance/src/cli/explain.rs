//! `ocfkit explain`.

use anyhow::{Result, bail};
use ocfkit_catalogue::{Family, families};
use ocfkit_findings::selection::require_rule;
use ocfkit_findings::{FindingId, RuleInfo};
use ocfkit_ocf::Pacemaker;
use ocfkit_report::style::{self, BOLD, DIM, paint, wrap};
use ocfkit_settings::ReleaseSet;
use ocfkit_source::text::matches_wildcard;

use super::terminal::print;

/// List the rules or explain one, or say what a release of Pacemaker changed
#[derive(clap::Args)]
pub struct ExplainCommand {
    /// A rule's name, in which * stands for any text; or a release such as 2.1.7; or pacemaker, for
    /// all
    rule: Option<String>,
    /// Print the whole reference of the rules, or with `pacemaker` of the releases, as Markdown
    #[arg(long)]
    markdown: bool,
}

impl ExplainCommand {
    pub fn run(self) -> Result<u8> {
        let text = match self.rule.as_deref() {
            None if self.markdown => rules_page(),
            None => list_rules(),
            Some("pacemaker") if self.markdown => releases_page(),
            Some("pacemaker") => describe_releases(Pacemaker::all(), ""),
            Some(word) if self.markdown => {
                bail!("--markdown gives a whole reference, and not one of {word:?}")
            }
            Some(word) if word.starts_with(|c: char| c.is_ascii_digit()) => {
                let releases = ReleaseSet::parse(word).map_err(anyhow::Error::msg)?;
                describe_releases(releases.requested(), "")
            }
            Some(name_or_id) => explain_rules(FindingId::new(name_or_id).rule())?,
        };
        print(&text)?;
        Ok(0)
    }
}

fn explain_rules(pattern: &str) -> Result<String> {
    let mut rules = ocfkit_catalogue::all();
    require_rule(pattern, &rules)?;
    rules.retain(|rule| matches_wildcard(pattern, rule.name));
    let explanations: Vec<String> = rules.iter().map(explain_rule).collect();
    Ok(explanations.join("\n"))
}

fn explain_rule(rule: &RuleInfo) -> String {
    let level = paint(style::level_style(rule.level), rule.level.name());
    let name = paint(BOLD, rule.name);
    let why = wrap(rule.explanation, 0);
    let label = paint(DIM, "Source:");
    format!(
        "{name} ({level}): {}\n\n{why}\n\n{label} {}\n",
        rule.summary, rule.source
    )
}

fn list_rules() -> String {
    let mut text = String::new();
    for Family { title, rules } in families() {
        text += &format!("{}\n", paint(BOLD, title));
        for rule in rules {
            let level = paint(
                style::level_style(rule.level),
                &format!("{:<6}", rule.level.name()),
            );
            text += &format!("  {level} {:<28} {}\n", rule.name, wrap(rule.summary, 38));
        }
        text.push('\n');
    }
    text + "`ocfkit explain RULE` says why a rule exists and how to satisfy it.\n"
}

fn rules_page() -> String {
    let mut page = String::from(
        "# Rules\n\nThis page is the output of `ocfkit explain --markdown`. \
         A rule's level is the gravest at which it reports.\n",
    );
    for Family { title, rules } in families() {
        page += &format!("\n## {title}\n");
        for rule in rules {
            let text = format!(
                "**{}**: {}. {} Source: {}.",
                rule.level.name(),
                rule.summary,
                rule.explanation,
                rule.source
            );
            let paragraph = wrap(&text.replace('<', "&lt;"), 0);
            page += &format!("\n### {}\n\n{paragraph}\n", rule.name);
        }
    }
    page
}

fn releases_page() -> String {
    let introduction = "This page is the output of `ocfkit explain pacemaker --markdown`. \
                        It lists what ocfkit imitates or judges, not all that changed.";
    format!(
        "# What each release changed\n\n{}\n\n{}",
        wrap(introduction, 0),
        describe_releases(Pacemaker::all(), "## ")
    )
}

fn describe_releases(releases: impl Iterator<Item = Pacemaker>, heading_mark: &str) -> String {
    let sections: Vec<String> = releases
        .map(|release| describe_release(release, heading_mark))
        .collect();
    sections.join("\n")
}

fn describe_release(pacemaker: Pacemaker, heading_mark: &str) -> String {
    let heading = paint(BOLD, &format!("{heading_mark}Pacemaker {pacemaker}"));
    let release = pacemaker.release();
    let mut text = format!(
        "{heading}\n\nFeature set {}, schema {}.",
        release.feature_set, release.schema
    );
    let changes = pacemaker.describe_changes();
    if !changes.is_empty() {
        text += "\n\n";
        for change in &changes {
            text += &format!("- {}\n", wrap(change, 2));
        }
    } else if pacemaker.previous() == pacemaker {
        text += " It is the oldest that ocfkit knows.\n";
    } else {
        text += " Otherwise ocfkit takes it for the one before.\n";
    }
    text
}
