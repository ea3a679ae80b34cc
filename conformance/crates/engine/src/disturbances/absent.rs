//! What the set-up made is not there, as on a node where the resource that makes it is not started; or it goes away.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let name_of = |it: &HostObject| match it.sort {
        ObjectKind::Mount => usage.name_of(&it.name),
        _ => it
            .name
            .split([' ', '/'])
            .next()
            .unwrap_or_default()
            .trim_matches('`')
            .into(),
    };
    let is_unused_peer =
        |it: &&HostObject| it.sort == ObjectKind::Link && !usage.uses_link(&it.name);
    let has_used_link = usage
        .set_up
        .iter()
        .any(|it| it.sort == ObjectKind::Link && usage.uses_link(&it.name));
    let things = usage
        .set_up
        .iter()
        .filter(|it| !(has_used_link && is_unused_peer(it)));
    let mut losses: Vec<(String, String, String)> = things
        .map(|it| {
            (
                format!("{}:{}", it.sort.noun().replace(' ', "-"), name_of(it)),
                it.to_string(),
                it.removal.clone(),
            )
        })
        .collect();
    for process in usage.set_up_processes.iter().take(4) {
        let program = file_name(process.command.split(' ').next().unwrap_or_default());
        let pattern = quote(&regex_syntax::escape(&process.command)).into_owned();
        let command = format!("pkill -KILL -xf {pattern}");
        losses.push((
            format!("process:{program}"),
            format!("the process `{}`", process.command),
            command,
        ));
    }
    let unprepared = Disturbance::new(
        Tolerance::Unfit,
        "set-up:absent",
        "on a node without the set-up",
    );
    let unprepared = Disturbance {
        is_unprepared: true,
        ..unprepared.probe_and_stop()
    };
    let mut all = Vec::from_iter(usage.lab.has_setup().then_some(unprepared));
    for (id, thing, removal) in losses {
        let unfit = |when: &str, circumstances: String| {
            Disturbance::new(Tolerance::Unfit, format!("{id}:{when}"), circumstances)
        };
        // Every cluster probes its nodes before it has started anything.
        all.push(
            Disturbance {
                kind: Tolerance::Premature,
                ..unfit("absent", format!("without {thing}"))
            }
            .at_most(Level::Must)
            .shell(&removal)
            .probe_and_stop(),
        );
        all.push(
            unfit("lost", format!("after {thing} had gone"))
                .start()
                .shell(&removal)
                .monitor_and_stop(),
        );
        all.push(
            unfit("lacking", format!("without {thing}"))
                .shell(&removal)
                .start()
                .monitor_and_stop()
                .then(usage.validation()),
        );
    }
    all
}
