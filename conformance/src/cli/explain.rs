//! `ocfkit explain`.

use anyhow::Result;

use super::terminal::print;
use crate::catalogue::{self, families};
use crate::finding::{RuleInfo, selection};
use crate::report::style::{self, BOLD, DIM, paint, wrap};

/// List the rules, or explain one
#[derive(clap::Args)]
pub struct Explain {
    /// A rule's name; * stands for any text
    rule: Option<String>,
    /// Print the whole reference as Markdown
    #[arg(long, conflicts_with = "rule")]
    markdown: bool,
}

impl Explain {
    pub fn run(self) -> Result<u8> {
        let text = match &self.rule {
            Some(pattern) => {
                // An id begins with its rule.
                let (mut rules, pattern) = (catalogue::all(), pattern.split(':').next().unwrap_or_default());
                selection::require_rule(pattern, &rules)?;
                rules.retain(|rule| selection::matches(pattern, rule.name));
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
    let (name, why, label) = (paint(BOLD, rule.name), wrap(rule.explanation, 0), paint(DIM, "Source:"));
    format!("{name} ({level}): {}\n\n{why}\n\n{label} {}\n", rule.summary, rule.source)
}

fn overview() -> String {
    let level = |rule: &RuleInfo| paint(style::of_level(rule.level), &format!("{:<6}", rule.level.name()));
    let line = |rule: &RuleInfo| format!("  {} {:<28} {}\n", level(rule), rule.name, wrap(rule.summary, 38));
    let blocks: String = families()
        .iter()
        .map(|(family, rules)| format!("{}\n{}\n", paint(BOLD, family), rules.iter().map(line).collect::<String>()))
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
            let text =
                format!("**{}**: {}. {} Source: {}.", rule.level.name(), rule.summary, rule.explanation, rule.source);
            page += &format!("\n### {}\n\n{}\n", rule.name, wrap(&text.replace('<', "&lt;"), 0));
        }
    }
    page
}
