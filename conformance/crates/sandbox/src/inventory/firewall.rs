//! Firewall rules, as `iptables-save` and `nft` list them. The detail of each is its family and
//! table.

use anyhow::Result;
use ocfkit_source::text::{quote, quote_all};

use crate::host_object::{HostObject, IptablesRule, ObjectKind, Structure};

/// The legacy iptables has no table until it is first used.
pub fn uses_legacy_iptables() -> bool {
    ["/proc/net/ip_tables_names", "/proc/net/ip6_tables_names"]
        .iter()
        .any(|path| std::fs::read(path).is_ok_and(|names| !names.is_empty()))
}

/// `output_of` runs a command line and returns what it prints.
pub fn list(mut output_of: impl FnMut(&str) -> Result<String>) -> Result<Vec<HostObject>> {
    let mut iptables_rules = parse_iptables("iptables", &output_of("iptables-save")?);
    iptables_rules.extend(parse_iptables("ip6tables", &output_of("ip6tables-save")?));
    let mut rules = parse_nftables(&output_of("nft --handle --stateless list ruleset")?);
    // nft also shows the tables of iptables, whose own tool lists them in the words that made them.
    rules.retain(|rule| {
        iptables_rules
            .iter()
            .all(|other| other.detail != rule.detail)
    });
    rules.extend(iptables_rules);
    Ok(rules)
}

fn parse_iptables(tool: &str, output: &str) -> Vec<HostObject> {
    let family = tool.trim_end_matches("tables");
    let mut table = "";
    let mut rules = Vec::new();
    for line in output.lines() {
        if let Some(name) = line.strip_prefix('*') {
            table = name;
        } else if let Some(rule) = line.strip_prefix("-A ")
            && let Some(words) = shlex::split(rule)
        {
            let parts = IptablesRule {
                tool: tool.into(),
                table: table.into(),
                chain: words.first().cloned().unwrap_or_default(),
            };
            let object = HostObject::new(
                ObjectKind::FirewallRule,
                format!("`{rule}`"),
                format!("{family} {table}"),
            )
            .with_removal(format!("{tool} -t {table} -D {}", quote_all(&words)))
            .with_structure(Structure::IptablesRule(parts));
            rules.push(object);
        }
    }
    rules
}

fn parse_nftables(output: &str) -> Vec<HostObject> {
    let mut table = "";
    let mut chain = "";
    let mut rules = Vec::new();
    for line in output.lines() {
        let Some((statement, handle)) = line.rsplit_once(" # handle ") else {
            continue;
        };
        let statement = statement.trim();
        let block_heading = statement.strip_suffix(" {");
        match block_heading.and_then(|heading| heading.split_once(' ')) {
            Some(("table", name)) => table = name,
            Some((_, name)) => chain = name,
            None => {
                let name = format!("`{statement}` in {table} {chain}");
                let removal = format!("nft delete rule {table} {} handle {handle}", quote(chain));
                rules.push(
                    HostObject::new(ObjectKind::FirewallRule, name, table).with_removal(removal),
                );
            }
        }
    }
    rules
}
