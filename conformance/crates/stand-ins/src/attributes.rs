//! All that the stand-ins store: attributes in the CIB and in the attribute daemon, and bans.

use ocfkit_cib::{INFINITY, score};
use ocfkit_ocf::{Pacemaker, ReleaseChange};
use serde::{Deserialize, Serialize};

use crate::reply::Refusal;
use crate::state::SimulatedCluster;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    /// A cluster property.
    Config,
    Forever,
    Reboot,
    /// Known to the attribute daemon alone.
    Private,
    /// What a node offers, as utilization.
    Capacity,
    /// What the resource takes of that.
    Demand,
    /// A constraint that keeps the resource of this name from a node.
    Ban,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attribute {
    pub scope: Scope,
    /// Empty for what belongs to no node.
    pub node: String,
    pub name: String,
    /// The ids of its set and of itself.
    pub set: String,
    pub id: String,
    /// The attribute daemon remembers the name of a deleted attribute.
    pub value: Option<String>,
}

/// Which attributes in the CIB a call means.
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    pub scope: Scope,
    pub node: &'a str,
    pub name: Option<&'a str>,
    pub set: Option<&'a str>,
    pub id: Option<&'a str>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Attributes(pub Vec<Attribute>);

impl<'a> Selector<'a> {
    pub fn new(scope: Scope, node: &'a str, name: Option<&'a str>) -> Self {
        Self {
            scope,
            node,
            name,
            set: None,
            id: None,
        }
    }

    fn matches(self, it: &Attribute) -> bool {
        let wanted = [
            (self.name, &it.name),
            (self.set, &it.set),
            (self.id, &it.id),
        ];
        (it.scope, &*it.node) == (self.scope, self.node)
            && wanted
                .iter()
                .all(|(given, its)| given.is_none_or(|it| it == *its))
    }

    fn attribute(self, cluster: &SimulatedCluster, value: Option<String>) -> Attribute {
        let name = self.name.unwrap_or_default();
        let number = cluster.node_id(self.node).unwrap_or_default();
        let set = self
            .set
            .map(String::from)
            .unwrap_or_else(|| match self.scope {
                Scope::Config => "cib-bootstrap-options".into(),
                Scope::Forever => format!("nodes-{number}"),
                Scope::Capacity => format!("nodes-{number}-utilization"),
                Scope::Demand => format!("{}-utilization", cluster.resource),
                _ => format!("status-{number}"),
            });
        let id = self.id.map_or_else(
            || format!("{set}-{name}").replace([':', '#'], "."),
            String::from,
        );
        Attribute {
            scope: self.scope,
            node: self.node.into(),
            name: name.into(),
            set,
            id,
            value,
        }
    }
}

/// A value once it has travelled to a daemon.
fn received(value: &str, pacemaker: Pacemaker) -> String {
    match pacemaker.has(ReleaseChange::FaithfulValues) {
        true => value.into(),
        false => value
            .replace('\t', "    ")
            .replace('\n', "\\n")
            .replace('\r', "\\r"),
    }
}

/// What `value++` or `value+=NUMBER` makes of the old value.
fn incremented(value: &str, old: Option<&str>) -> Option<String> {
    let by = match value.strip_prefix("value+")?.split_at_checked(1)? {
        ("+", _) => 1,
        ("=", number) => score(number).unwrap_or(0),
        _ => return None,
    };
    Some(
        (old.and_then(score).unwrap_or(0) + by)
            .clamp(-INFINITY, INFINITY)
            .to_string(),
    )
}

impl Attributes {
    /// What Pacemaker itself has set.
    pub(super) fn own_of(cluster: &SimulatedCluster) -> Vec<Attribute> {
        let release = cluster.pacemaker.release();
        let properties = [
            ("have-watchdog", "false"),
            ("dc-version", release.version),
            ("cluster-infrastructure", "corosync"),
            ("cluster-name", "ocfkit"),
        ];
        let properties = properties.map(|(name, value)| (Scope::Config, "", name, value));
        let features = cluster
            .nodes
            .iter()
            .map(|node| (Scope::Reboot, &**node, "#feature-set", release.feature_set));
        let make = |(scope, node, name, value): (Scope, &str, &str, &str)| {
            Selector::new(scope, node, Some(name)).attribute(cluster, Some(value.into()))
        };
        properties.into_iter().chain(features).map(make).collect()
    }

    /// Those that have a value.
    pub fn find<'a>(
        &'a self,
        selector: Selector,
    ) -> impl Iterator<Item = (&'a Attribute, &'a str)> {
        self.0
            .iter()
            .filter(move |it| selector.matches(it))
            .filter_map(|it| Some((it, it.value.as_deref()?)))
    }

    pub fn of<'a>(
        &'a self,
        scope: Scope,
        node: &str,
    ) -> impl Iterator<Item = (&'a Attribute, &'a str)> {
        self.find(Selector::new(scope, node, None))
    }

    pub fn get(&self, scope: Scope, node: &str, name: &str) -> Option<&str> {
        self.find(Selector::new(scope, node, Some(name)))
            .next()
            .map(|(_, value)| value)
    }

    fn only(&self, selector: Selector) -> Result<Option<usize>, Refusal> {
        let mut found = (0..self.0.len()).filter(|index| selector.matches(&self.0[*index]));
        match (found.next(), found.next()) {
            (only, None) => Ok(only),
            _ => Err(Refusal::Unsupported(
                "a name that stands in several sets".into(),
            )),
        }
    }

    /// Writes straight to the CIB.
    pub(super) fn configure(
        &mut self,
        cluster: &SimulatedCluster,
        selector: Selector,
        value: &str,
    ) -> Result<(), Refusal> {
        let known = self.only(selector)?;
        let value = received(value, cluster.pacemaker);
        let old = known.and_then(|index| self.0[index].value.as_deref());
        let is_literal = cluster.pacemaker.has(ReleaseChange::LiteralIncrement);
        let value = Some(match (incremented(&value, old), old.map(score)) {
            (Some(_), None) if is_literal => value,
            (Some(_), Some(Some(old))) if is_literal && old.abs() == INFINITY => old.to_string(),
            (sum, _) => sum.unwrap_or(value),
        });
        match known {
            Some(index) => self.0[index].value = value,
            None => self.0.push(selector.attribute(cluster, value)),
        }
        Ok(())
    }

    /// Deletes straight from the CIB.
    pub(super) fn remove(&mut self, selector: Selector) -> Result<Option<Attribute>, Refusal> {
        Ok(self.only(selector)?.map(|index| self.0.remove(index)))
    }

    /// All that the attribute daemon knows of, on any node.
    pub(super) fn transient(&self) -> impl Iterator<Item = &Attribute> {
        self.0
            .iter()
            .filter(|it| matches!(it.scope, Scope::Reboot | Scope::Private))
    }

    /// Sets or deletes through the attribute daemon. The first write of a name decides its scope and its set.
    pub(super) fn tell_daemon(
        &mut self,
        cluster: &SimulatedCluster,
        wish: Selector,
        value: Option<&str>,
    ) {
        let first = self
            .transient()
            .find(|it| Some(&*it.name) == wish.name)
            .cloned();
        let own_set = first
            .as_ref()
            .map(|it| &*it.set)
            .filter(|set| !set.starts_with("status-"));
        let place = Selector::new(
            first.as_ref().map_or(wish.scope, |it| it.scope),
            wish.node,
            wish.name,
        );
        let known = self.0.iter().position(|it| place.matches(it));
        let old = known.and_then(|index| self.0[index].value.clone());
        let is_text = old.as_deref().is_some_and(|old| score(old).is_none());
        let value = value.map(|value| match incremented(value, old.as_deref()) {
            Some(_) if is_text && cluster.pacemaker.has(ReleaseChange::IncrementOfText) => {
                "0".into()
            }
            sum => sum.unwrap_or_else(|| received(value, cluster.pacemaker)),
        });
        match known {
            Some(index) if old.is_some() => self.0[index].value = value,
            _ => {
                self.0.retain(|it| !place.matches(it));
                self.0.push(
                    Selector {
                        set: if first.is_some() { own_set } else { wish.set },
                        ..place
                    }
                    .attribute(cluster, value),
                );
            }
        }
    }

    /// The same for each name that matches.
    pub(super) fn tell_daemon_of_all(
        &mut self,
        cluster: &SimulatedCluster,
        node: &str,
        pattern: &regex_lite::Regex,
        value: Option<&str>,
    ) {
        let names =
            std::collections::BTreeSet::from_iter(self.transient().map(|it| it.name.clone()));
        for name in names.iter().filter(|name| pattern.is_match(name)) {
            self.tell_daemon(
                cluster,
                Selector::new(Scope::Reboot, node, Some(name)),
                value,
            );
        }
    }

    /// A node's attribute of any lifetime, or else the cluster's property.
    pub fn value(&self, node: &str, name: &str) -> Option<&str> {
        let places = [
            (Scope::Reboot, node),
            (Scope::Private, node),
            (Scope::Forever, node),
            (Scope::Config, ""),
        ];
        places
            .into_iter()
            .find_map(|(scope, node)| self.get(scope, node, name))
    }

    /// The names and values that say something of a node or of the cluster.
    pub fn statements(self) -> impl Iterator<Item = (String, String)> {
        self.0.into_iter().filter_map(|it| match it.scope {
            Scope::Demand | Scope::Ban => None,
            Scope::Capacity => Some((format!("#utilization-{}", it.name), it.value?)),
            _ => Some((it.name, it.value?)),
        })
    }

    pub fn forget_transient(&mut self) {
        self.0
            .retain(|attribute| !matches!(attribute.scope, Scope::Reboot | Scope::Private));
    }

    /// A transient score overrides a permanent one.
    pub fn score(&self, node: &str, resource: &str, clone_number: u32) -> Option<&str> {
        let names = [
            format!("master-{resource}:{clone_number}"),
            format!("master-{resource}"),
        ];
        names.iter().find_map(|name| {
            self.get(Scope::Reboot, node, name)
                .or_else(|| self.get(Scope::Forever, node, name))
        })
    }
}
