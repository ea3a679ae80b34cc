//! Things that are near the resource, or look a little like it, and have nothing to do with it.

use std::collections::BTreeSet;

use super::prelude::*;

/// A process at work in a directory of its own; and for each of the resource's paths, a file or such a directory that
/// is named like it.
pub fn neighbours(usage: &Usage) -> Vec<Step> {
    let scratch = usage.lab.expand(DIR);
    let paths = usage
        .given_paths()
        .map(|input| usage.lab.expand(&input.path))
        .filter(|path| parent(path) == scratch);
    let paths: BTreeSet<String> = paths
        .chain(usage.held(ObjectKind::Mount).map(|it| it.name.clone()))
        .collect();
    let is_dir = |path: &&String| {
        usage.held(ObjectKind::Mount).any(|it| it.name == **path)
            || usage
                .lab
                .input_at(path)
                .is_some_and(|input| input.leads == Leads::Dir)
    };
    let (dirs, files): (Vec<&String>, Vec<&String>) = paths.iter().partition(is_dir);
    let files = files
        .into_iter()
        .map(|path| Step::Shell(format!("echo innocent >{}", quote(&format!("{path}2")))));
    let similar = dirs.into_iter().map(|path| {
        (
            format!("{path}2"),
            format!("beside-{}", usage.name_of(path)),
        )
    });
    let apart =
        (!paths.is_empty()).then(|| (format!("{scratch}/elsewhere"), "elsewhere".to_owned()));
    let plant = |(dir, label): (String, String)| {
        let dir = quote(&dir);
        let label = quote(&label);
        Step::Shell(format!(
            "mkdir {dir}; cd {dir}; touch innocent; {BYSTANDER} {label} >/dev/null 2>&1 &"
        ))
    };
    apart
        .into_iter()
        .chain(similar)
        .map(plant)
        .chain(files)
        .collect()
}

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    let mut beside = |id: &str, what: String, planting: Vec<Step>| {
        let disturbance = Disturbance::new(
            Tolerance::Harmless,
            format!("innocent:{id}"),
            format!("beside {what}"),
        );
        all.extend((!planting.is_empty()).then(|| usage.whole_life(disturbance.then(planting))));
    };
    beside(
        "paths",
        "paths with similar names".into(),
        neighbours(usage),
    );
    if let Some(service) = usage.footprint.running.processes.first() {
        let name = file_name(service.command.split([' ', ':']).next().unwrap_or_default());
        let copy = quote(&format!("/run/innocent/{name}")).into_owned();
        let command = format!("install -D /bin/sleep {copy}; {copy} 7d >/dev/null 2>&1 &");
        beside(
            "namesake",
            format!("another program called {name}"),
            vec![Step::Shell(command)],
        );
        let paths = Vec::from_iter(
            usage
                .given_paths()
                .map(|input| quote(&usage.lab.expand(&input.path)).into_owned()),
        );
        let command = format!("{BYSTANDER} viewer {} >/dev/null 2>&1 &", paths.join(" "));
        let viewer = Vec::from_iter((!paths.is_empty()).then_some(Step::Shell(command)));
        beside(
            "viewer",
            "a process that has the resource's paths as arguments".into(),
            viewer,
        );
    }
    for mount in usage.held(ObjectKind::Mount).take(1) {
        let other = quote(&format!("{}2", mount.name)).into_owned();
        let command = format!("mkdir -p {other}; mount -t tmpfs innocent {other}");
        beside(
            "mount",
            "a mount with a similar name".into(),
            vec![Step::Shell(command)],
        );
    }
    for (address, link) in usage
        .held(ObjectKind::Address)
        .filter_map(HostObject::address)
        .take(1)
    {
        let longer = address.replacen('/', "0/", 1);
        if super::address_spellings::address(&longer).is_some() {
            let command = format!("ip address add {longer} dev {}", quote(link));
            beside(
                "address",
                format!("the address {longer}"),
                vec![Step::Shell(command)],
            );
        }
    }
    for route in usage
        .held(ObjectKind::Route)
        .filter(|it| it.name.contains('/'))
        .take(1)
    {
        let network = if route.name.contains(':') {
            "2001:db8:ffff::/64"
        } else {
            "198.19.255.0/24"
        };
        let old = route
            .name
            .split(' ')
            .find(|word| word.contains('/'))
            .unwrap_or_default();
        let command = route
            .removal
            .replacen(" del ", " add ", 1)
            .replacen(old, network, 1);
        let command = command.split(" src ").next().unwrap_or_default().to_owned();
        beside(
            "route",
            format!("a route to {network}"),
            vec![Step::Shell(command)],
        );
    }
    for rule in usage
        .held(ObjectKind::FirewallRule)
        .filter(|it| it.removal.contains("tables "))
        .take(1)
    {
        let chain = Vec::from_iter(rule.removal.split(' ').take(5))
            .join(" ")
            .replacen(" -D ", " -A ", 1);
        let is_own_chain = ["INPUT", "OUTPUT", "FORWARD", "ROUTING"]
            .iter()
            .all(|name| !chain.ends_with(name));
        let command = Step::Shell(format!("{chain} -p udp --dport 9 -j ACCEPT"));
        beside(
            "firewall",
            "another firewall rule".into(),
            Vec::from_iter((!is_own_chain).then_some(command)),
        );
    }
    all
}
