//! The attributes through which the instances of one resource talk.

use std::time::Duration;

use super::record::{LogPosition, PromotionRecord};
use crate::value::parse_boolean;
use crate::{Context, Error, Result, Scope, parallel};

/// The longest that a slow attribute daemon may hold up an action.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

/// Reads and writes the election's attributes, which are named `RESOURCE-PURPOSE`.
///
/// In a bundle they belong to the container's node, whatever `container-attribute-target` says. A
/// setter that is given `None` deletes the attribute.
#[derive(Clone, Copy)]
pub struct ElectionAttributes<'a>(pub &'a Context);

/// Fails unless the resource is a clone with `notify=true` and one promoted instance.
///
/// Without notifications, no instance would learn that the primary has gone.
pub fn require_notified_clone(cx: &Context) -> Result {
    match cx.clone_facts() {
        Some(clone) if !clone.notify => Err(Error::everywhere("set notify=true on the clone")),
        Some(clone) if clone.promoted_max != Some(1) => Err(Error::everywhere(
            "set promotable=true and promoted-max=1 on the clone",
        )),
        _ => Ok(()),
    }
}

impl ElectionAttributes<'_> {
    fn name(self, purpose: &str) -> String {
        format!("{}-{purpose}", self.0.instance())
    }

    fn get(self, scope: Scope, purpose: &str) -> Result<Option<String>> {
        self.0.read_exactly_at(scope, &self.name(purpose))
    }

    /// `None` deletes the attribute.
    fn set(self, scope: Scope, purpose: &str, value: Option<&str>) -> Result {
        let cx = self.0.within(WRITE_TIMEOUT);
        let name = self.name(purpose);
        match value {
            Some(value) => cx.set_exactly_at(scope, &name, value),
            None => cx.delete_exactly_at(scope, &name),
        }
    }

    /// The last promotion, if there has been one.
    pub fn read_record<P: LogPosition>(self) -> Result<Option<PromotionRecord<P>>> {
        let name = self.name("primary");
        let Some(text) = self.0.attribute(Scope::Cluster, &name)? else {
            return Ok(None);
        };
        match PromotionRecord::parse(&text) {
            Some(record) => Ok(Some(record)),
            None => Err(Error::attempt(format!(
                "the cluster property {name} cannot be read: {text}"
            ))),
        }
    }

    /// Puts a promotion on record, or changes what is on record of it.
    pub fn write_record<P: LogPosition>(self, record: &PromotionRecord<P>) -> Result {
        let name = self.name("primary");
        let text = record.to_string();
        // After the first promotion the property exists, so a failover need not ask whether it
        // does.
        if record.term > 1 {
            self.0.set_attribute(Scope::Cluster, &name, &text)
        } else {
            self.0.set_own_property(&name, &text)
        }
    }

    /// Fails unless any later election must find what this node writes. One that is cut off can
    /// still write to its own copy of the CIB.
    pub fn ensure_not_isolated(self) -> Result {
        if !self.0.has_quorum()? {
            return Err(Error::attempt("this node has no quorum"));
        }
        let members = self.0.members()?;
        if members.len() > 1 {
            return Ok(());
        }
        // Of two nodes, each has quorum alone. A Remote node has no CIB, and so can hold no
        // election by itself.
        for node in self.0.node_states()? {
            if node.is_expected && !members.contains(&node.name) {
                return Err(Error::attempt(format!(
                    "{} is lost, and yet to be fenced",
                    node.name
                )));
            }
        }
        Ok(())
    }

    /// A node's private attribute. An agent may add its own, for purposes other than `position` and
    /// `followers`.
    pub fn private(self, node: &str, purpose: &str) -> Result<Option<String>> {
        self.get(Scope::Private(node), purpose)
    }

    /// Sets such an attribute, on any node.
    pub fn set_private(self, node: &str, purpose: &str, text: Option<&str>) -> Result {
        self.set(Scope::Private(node), purpose, text)
    }

    /// What a node says while it is the primary.
    pub fn primary_announcement(self, node: &str) -> Result<Option<String>> {
        self.get(Scope::Private(node), "followers")
    }

    /// Says that this node is the primary. The text should hold the `version` and the `term`.
    pub fn set_primary_announcement(self, text: Option<&str>) -> Result {
        self.set(Scope::Private(self.0.node()), "followers", text)
    }

    /// What these nodes say of their data, as far as `parse` accepts it. They are asked all at
    /// once.
    pub fn read_reports<T: Send>(
        self,
        nodes: &[String],
        parse: impl Fn(&str) -> Option<T> + Sync,
    ) -> Result<Vec<(String, T)>> {
        let read_report = |node: &String| -> Result<Option<T>> {
            let text = self.get(Scope::Private(node), "position")?;
            Ok(text.and_then(|text| parse(&text)))
        };
        let answers = parallel::map(nodes, read_report);
        let mut reports = Vec::new();
        for (node, answer) in nodes.iter().zip(answers) {
            if let Some(report) = answer? {
                reports.push((node.clone(), report));
            }
        }
        Ok(reports)
    }

    /// Publishes this node's report. Withdraw it before the node receives again.
    pub fn set_report(self, text: Option<&str>) -> Result {
        self.set(Scope::Private(self.0.node()), "position", text)
    }

    /// Shows the operator a line in crm_mon, or takes it away.
    pub fn show_status(self, line: Option<&str>) -> Result {
        self.set_line("status", line)
    }

    /// The same for something that needs attention, though the node does its work.
    pub fn show_warning(self, line: Option<&str>) -> Result {
        self.set_line("warning", line)
    }

    fn set_line(self, purpose: &str, line: Option<&str>) -> Result {
        let line = line.map(to_portable_text);
        self.set(Scope::Transient(self.0.node()), purpose, line.as_deref())
    }

    /// A node's promotion score, if it is a candidate.
    pub fn score(self, node: &str) -> Result<Option<u32>> {
        let score = self.0.read_score(node)?;
        Ok(score.and_then(|score| score.parse().ok()))
    }

    /// Whether an administrator has asked for this node's promotion, whatever the election says.
    pub fn is_forced(self) -> Result<bool> {
        let value = self.get(Scope::Transient(self.0.node()), "force")?;
        Ok(value.as_deref() == Some("true"))
    }

    /// Takes back every request for a forced promotion.
    pub fn revoke_overrides(self) -> Result {
        for node in self.0.online_nodes()? {
            self.set(Scope::Transient(&node), "force", None)?;
        }
        Ok(())
    }

    /// Of the peers, those that are `active`, and those that cannot be: any of them may hold the
    /// real data.
    pub fn expected_peers(self, mut peers: Vec<String>, active: &[String]) -> Result<Vec<String>> {
        let online = self.0.online_nodes()?;
        peers.retain(|peer| {
            active.contains(peer) || !online.contains(peer) || self.is_on_standby(peer)
        });
        Ok(peers)
    }

    fn is_on_standby(self, node: &str) -> bool {
        let is_set_in = |scope: Scope| match self.0.read_exactly_at(scope, "standby") {
            Ok(Some(value)) => parse_boolean(&value) == Some(true),
            Ok(None) | Err(_) => false,
        };
        let is_permanent = is_set_in(Scope::Permanent(node));
        let is_transient = is_set_in(Scope::Transient(node));
        is_permanent || is_transient
    }
}

/// Pacemaker before and from 2.1.8 write other characters into the CIB differently, and then refuse
/// each other's CIB.
fn to_portable_text(line: &str) -> String {
    let is_unprintable = |character: char| !(' '..='~').contains(&character);
    line.replace('\'', "`").replace(is_unprintable, "?")
}
