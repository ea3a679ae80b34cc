//! Something else is in the resource's place, or only a part of the resource is left.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let mut all = Vec::new();
    for mount in usage.held(ObjectKind::Mount).take(1) {
        let circumstances = format!("with another file system mounted on {}", mount.name);
        let other = Disturbance::new(
            Tolerance::Unfit,
            format!("mount:{}:other", usage.name_of(&mount.name)),
            circumstances,
        );
        let command = format!(
            "{}; mount -t tmpfs other {}",
            mount.removal,
            quote(&mount.name)
        );
        all.push(
            other
                .at_most(Level::Advice)
                .giving_up(&mount.name)
                .start()
                .shell(command)
                .then([Step::Monitor(None)]),
        );
    }
    for port in usage
        .held(ObjectKind::Socket)
        .filter_map(|it| it.name.strip_prefix("TCP "))
        .take(1)
    {
        let taken = Disturbance::new(
            Tolerance::Unfit,
            "port:taken",
            format!("with port {port} taken by another program"),
        );
        all.push(
            taken
                .shell(format!("{BYSTANDER} listen {port} >/dev/null 2>&1 &"))
                .short_life(),
        );
    }
    let parts = Vec::from_iter(
        usage
            .footprint
            .running
            .held
            .iter()
            .filter(|it| it.sort.is_kernel_state()),
    );
    for (number, part) in (1..).zip(&parts).filter(|_| parts.len() > 1) {
        let lost = Disturbance::new(
            Tolerance::Unfit,
            format!("part:{number}:lost"),
            format!("after {part} had gone"),
        );
        all.push(
            lost.odds(Priority::Possible)
                .start()
                .shell(&part.removal)
                .monitor_and_stop(),
        );
    }
    all
}
