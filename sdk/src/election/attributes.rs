//! The attributes through which the instances of one resource talk.

use std::time::Duration;

use super::record::{Point, Record};
use crate::cluster::Backend;
use crate::value::boolean;
use crate::{Context, Error, Result, Scope};

/// The longest that a slow attribute daemon may hold up an action.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct ElectionAttributes<'a>(pub &'a Context);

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

    fn set(self, scope: Scope, purpose: &str, value: Option<&str>) -> Result {
        let brief = self.0.within(PATIENCE);
        let name = self.name(purpose);
        value.map_or_else(
            || brief.delete_attribute(scope, &name),
            |value| brief.set_attribute(scope, &name, value),
        )
    }

    pub fn record<P: Point>(self) -> Result<Option<Record<P>>> {
        let name = self.name("primary");
        let parse = |text: String| {
            Record::parse(&text).ok_or_else(|| {
                Error::attempt(format!(
                    "the cluster property {name} cannot be read: {text}"
                ))
            })
        };
        self.0
            .attribute(Scope::Cluster, &name)?
            .map(parse)
            .transpose()
    }

    pub fn write_record<P: Point>(self, record: &Record<P>) -> Result {
        let name = self.name("primary");
        let text = record.to_string();
        // After the first promotion it exists, and a failover is spared the question.
        if record.term > 1 {
            self.0.set_attribute(Scope::Cluster, &name, &text)
        } else {
            self.0.set_own_property(&name, &text)
        }
    }

    pub fn has_fencing(self) -> Result<bool> {
        self.0.has_fencing()
    }

    /// Fails unless any later election must find what this node writes. One that is cut off can still write to its own
    /// copy of the CIB.
    pub fn ensure_heard(self) -> Result {
        if !self.0.has_quorum()? {
            return Err(Error::attempt("this node has no quorum"));
        }
        let members = self.0.members()?;
        if members.len() > 1 {
            return Ok(());
        }
        // Of two nodes, each has quorum alone. A Remote node has no CIB, and so can hold no election by itself.
        match self
            .0
            .roll()?
            .into_iter()
            .find(|node| node.is_expected && !members.contains(&node.name))
        {
            Some(lost) => Err(Error::attempt(format!(
                "{} is lost, and yet to be fenced",
                lost.name
            ))),
            None => Ok(()),
        }
    }

    /// Every node of the cluster, online or not.
    pub fn nodes(self) -> Result<Vec<String>> {
        Ok(self.0.roll()?.into_iter().map(|node| node.name).collect())
    }

    /// The nodes that this one can reach, Remote nodes included, sorted by name.
    pub fn online(self) -> Result<Vec<String>> {
        let mut nodes = self.0.members()?;
        if matches!(self.0.backend(), Backend::Tools) {
            nodes.extend(
                self.0
                    .roll()?
                    .into_iter()
                    .filter(|node| node.is_online_remote)
                    .map(|node| node.name),
            );
        }
        nodes.sort();
        Ok(nodes)
    }

    /// What the primary has told this node of its archive. Being this node's attribute, it outlasts the primary.
    pub fn archive_news(self) -> Result<Option<String>> {
        self.0
            .attribute(Scope::Private(self.0.node()), &self.name("archived"))
    }

    pub fn send_archive_news(self, node: &str, text: &str) -> Result {
        self.set(Scope::Private(node), "archived", Some(text))
    }

    /// An administrator's request that this node's data be replaced. Each has a value of its own.
    pub fn copy_request(self) -> Result<Option<String>> {
        self.0
            .attribute(Scope::Private(self.0.node()), &self.name("copy"))
    }

    pub fn withdraw_copy_request(self) -> Result {
        self.set(Scope::Private(self.0.node()), "copy", None)
    }

    /// What a node says while it is the primary.
    pub fn lead(self, node: &str) -> Result<Option<String>> {
        self.0
            .attribute(Scope::Private(node), &self.name("followers"))
    }

    pub fn set_lead(self, text: Option<&str>) -> Result {
        self.set(Scope::Private(self.0.node()), "followers", text)
    }

    /// What these nodes say of their data, as far as `parse` accepts it. They are asked all at once.
    pub fn reports<T: Send>(
        self,
        nodes: &[String],
        parse: impl Fn(&str) -> Option<T> + Sync,
    ) -> Result<Vec<(String, T)>> {
        let name = &self.name("position");
        let report = |node: &String| {
            let text = self.0.attribute(Scope::Private(node), name)?;
            Ok(text
                .and_then(|text| parse(&text))
                .map(|report| (node.clone(), report)))
        };
        std::thread::scope(|scope| {
            let asking: Vec<_> = nodes
                .iter()
                .map(|node| scope.spawn(|| report(node)))
                .collect();
            let answers = asking.into_iter().map(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            answers.filter_map(Result::transpose).collect()
        })
    }

    pub fn set_report(self, text: Option<&str>) -> Result {
        self.set(Scope::Private(self.0.node()), "position", text)
    }

    /// Shows the operator a line in crm_mon, or takes it away.
    pub fn show(self, line: Option<&str>) -> Result {
        self.set_line("status", line)
    }

    /// The same for something that needs attention, though the node does its work.
    pub fn show_warning(self, line: Option<&str>) -> Result {
        self.set_line("warning", line)
    }

    fn set_line(self, purpose: &str, line: Option<&str>) -> Result {
        // Pacemaker before and from 2.1.8 write other characters into the CIB differently, and then refuse each other's.
        let portable = |line: &str| {
            line.replace('\'', "`")
                .replace(|c: char| !(' '..='~').contains(&c), "?")
        };
        self.set(
            Scope::Transient(self.0.node()),
            purpose,
            line.map(portable).as_deref(),
        )
    }

    /// A node's promotion score, if it is a candidate.
    pub fn score(self, node: &str) -> Result<Option<u32>> {
        Ok(self
            .0
            .attribute(self.0.score_scope(node), &self.0.score_name())?
            .and_then(|score| score.parse().ok()))
    }

    pub fn is_forced(self) -> Result<bool> {
        Ok(self
            .0
            .attribute(Scope::Transient(self.0.node()), &self.name("force"))?
            .is_some_and(|value| value == "true"))
    }

    pub fn revoke_overrides(self) -> Result {
        self.online()?
            .iter()
            .try_for_each(|node| self.set(Scope::Transient(node), "force", None))
    }

    /// Of the peers, those that are `active`, and those that cannot be: any of them may hold the real data.
    pub fn expected(self, mut peers: Vec<String>, active: &[String]) -> Result<Vec<String>> {
        let members = self.online()?;
        let is_on_standby = |node: &str| {
            let values = [Scope::Permanent(node), Scope::Transient(node)]
                .map(|it| self.0.attribute(it, "standby"));
            values
                .into_iter()
                .flatten()
                .flatten()
                .any(|value| boolean(&value) == Some(true))
        };
        peers
            .retain(|node| active.contains(node) || !members.contains(node) || is_on_standby(node));
        Ok(peers)
    }
}
