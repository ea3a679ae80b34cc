//! `ocfkit explain`.

use anyhow::{Result, bail};
use ocfkit_catalogue::families;
use ocfkit_findings::{RuleInfo, selection};
use ocfkit_ocf::Pacemaker;
use ocfkit_report::style::{self, BOLD, DIM, paint, wrap};
use ocfkit_settings::ReleaseSet;

use super::terminal::print;

/// List the rules or explain one, or say what a release of Pacemaker changed
#[derive(clap::Args)]
pub struct Explain {
    /// A rule's name, in which * stands for any text; or a release such as 2.1.7; or pacemaker, for all
    rule: Option<String>,
    /// Print the whole reference of the rules, or with `pacemaker` of the releases, as Markdown
    #[arg(long)]
    markdown: bool,
}

impl Explain {
    pub fn run(self) -> Result<u8> {
        let text = match &self.rule {
            Some(word) if word == "pacemaker" && self.markdown => {
                let about = "This page is the output of `ocfkit explain pacemaker --markdown`. It lists what ocfkit \
                             imitates or judges, not all that changed.";
                format!(
                    "# What each release changed\n\n{}\n\n{}",
                    wrap(about, 0),
                    releases(Pacemaker::all(), "## ")
                )
            }
            Some(word) if self.markdown => {
                bail!("--markdown gives a whole reference, and not one of {word:?}")
            }
            Some(word) if word == "pacemaker" => releases(Pacemaker::all(), ""),
            Some(word) if word.starts_with(|c: char| c.is_ascii_digit()) => releases(
                ReleaseSet::named(word)
                    .map_err(anyhow::Error::msg)?
                    .releases()
                    .into_iter(),
                "",
            ),
            Some(pattern) => {
                // An id begins with its rule.
                let mut rules = ocfkit_catalogue::all();
                let pattern = pattern.split(':').next().unwrap_or_default();
                selection::require_rule(pattern, &rules)?;
                rules.retain(|rule| ocfkit_source::text::matches(pattern, rule.name));
                rules.iter().map(explain).collect::<Vec<_>>().join("\n")
            }
            None if self.markdown => reference(),
            None => overview(),
        };
        print(&text).map(|()| 0)
    }
}

fn explain(rule: &RuleInfo) -> String {
    let level = paint(style::of_level(rule.level), rule.level.name());
    let name = paint(BOLD, rule.name);
    let why = wrap(rule.explanation, 0);
    let label = paint(DIM, "Source:");
    format!(
        "{name} ({level}): {}\n\n{why}\n\n{label} {}\n",
        rule.summary, rule.source
    )
}

fn releases(all: impl Iterator<Item = Pacemaker>, heading: &str) -> String {
    let describe = |it: Pacemaker| {
        let release = it.release();
        let news = it.news();
        let nothing = if it.previous() == it {
            " It is the oldest that ocfkit knows."
        } else {
            " Otherwise ocfkit takes it for the one before."
        };
        let facts = format!(
            "Feature set {}, schema {}.",
            release.feature_set, release.schema
        );
        let items = String::from_iter(news.iter().map(|item| format!("- {}\n", wrap(item, 2))));
        let rest = if news.is_empty() {
            format!("{nothing}\n")
        } else {
            format!("\n\n{items}")
        };
        format!(
            "{}\n\n{facts}{rest}",
            paint(BOLD, &format!("{heading}Pacemaker {it}"))
        )
    };
    Vec::from_iter(all.map(describe)).join("\n")
}

fn overview() -> String {
    let level = |rule: &RuleInfo| {
        paint(
            style::of_level(rule.level),
            &format!("{:<6}", rule.level.name()),
        )
    };
    let line = |rule: &RuleInfo| {
        format!(
            "  {} {:<28} {}\n",
            level(rule),
            rule.name,
            wrap(rule.summary, 38)
        )
    };
    let blocks: String = families()
        .iter()
        .map(|(family, rules)| {
            format!(
                "{}\n{}\n",
                paint(BOLD, family),
                rules.iter().map(line).collect::<String>()
            )
        })
        .collect();
    blocks + "`ocfkit explain RULE` says why a rule exists and how to satisfy it.\n"
}

fn reference() -> String {
    let mut page = String::from(
        "# Rules\n\nThis page is the output of `ocfkit explain --markdown`. A rule's level is the gravest at which it \
         reports.\n",
    );
    for (family, rules) in families() {
        page += &format!("\n## {family}\n");
        for rule in rules {
            let text = format!(
                "**{}**: {}. {} Source: {}.",
                rule.level.name(),
                rule.summary,
                rule.explanation,
                rule.source
            );
            page += &format!(
                "\n### {}\n\n{}\n",
                rule.name,
                wrap(&text.replace('<', "&lt;"), 0)
            );
        }
    }
    page
}
