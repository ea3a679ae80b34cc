//! What the cluster holds.

use ocf_sdk::{Error, Result, Scope};

use super::notes;
use crate::model::{Lead, Record, Report};
use crate::site::Site;

pub fn peers(site: Site) -> Vec<String> {
    let all = notes::memo(site).peers.or_else(|| site.cx.members().ok()).unwrap_or_default();
    all.into_iter().filter(|node| node != site.cx.node()).collect()
}

pub fn expected_peers(site: Site) -> Result<Vec<String>> {
    let (members, active) = (site.cx.members()?, notes::memo(site).active_peers);
    let is_on_standby = |node: &str| {
        let values = [Scope::Permanent(node), Scope::Transient(node)].map(|scope| site.cx.attribute(scope, "standby"));
        values
            .into_iter()
            .flatten()
            .flatten()
            .any(|value| ["on", "true", "yes", "y", "1"].contains(&&*value.to_lowercase()))
    };
    Ok(peers(site)
        .into_iter()
        .filter(|node| active.contains(node) || !members.contains(node) || is_on_standby(node))
        .collect())
}

pub fn record(site: Site) -> Result<Option<Record>> {
    let name = site.attribute("primary");
    let parse = |text: String| {
        Record::parse(&text)
            .ok_or_else(|| Error::attempt(format!("the cluster property {name} cannot be read: {text}")))
    };
    site.cx.attribute(Scope::Cluster, &name)?.map(parse).transpose()
}

pub fn lead(site: Site, record: &Record) -> Result<Option<Lead>> {
    let text = site.cx.attribute(Scope::Private(&record.node), &site.attribute("followers"))?;
    Ok(text.and_then(|text| Lead::parse(&text, record.term)))
}

pub fn reports(site: Site, nodes: &[String], term: u64) -> Result<Vec<(String, Report)>> {
    let (cx, name) = (site.cx, &site.attribute("position"));
    let report = |node: &String| {
        let text = cx.attribute(Scope::Private(node), name)?;
        Ok(text.and_then(|text| Report::parse(&text, term)).map(|report| (node.clone(), report)))
    };
    std::thread::scope(|scope| {
        let asking: Vec<_> = nodes.iter().map(|node| scope.spawn(move || report(node))).collect();
        let answers =
            asking.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        answers.filter_map(Result::transpose).collect()
    })
}

pub fn is_forced(site: Site) -> Result<bool> {
    Ok(site
        .cx
        .attribute(Scope::Transient(site.cx.node()), &site.attribute("force"))?
        .is_some_and(|value| value == "true"))
}
