//! A link that the resource uses is switched off, or has its cable pulled.

use super::prelude::*;

pub fn all(usage: &Usage) -> Vec<Disturbance> {
    let links = || {
        usage
            .set_up
            .iter()
            .filter(|it| it.sort == ObjectKind::Link && it.detail == HostObject::UP)
    };
    let down = |link: &HostObject| format!("ip link set dev {} down", quote(&link.name));
    // The far end of the cable is among these, if the set-up made one.
    let peers =
        Vec::from_iter(links().filter(|it| !usage.uses_link(&it.name)).map(down)).join("; ");
    let mut all = Vec::new();
    for link in links().filter(|it| usage.uses_link(&it.name)) {
        let unfit = |how: &str, circumstances: String| Disturbance {
            dead_link: Some(link.name.clone()),
            ..Disturbance::new(
                Tolerance::Unfit,
                format!("link:{}:{how}", link.name),
                circumstances,
            )
        };
        all.push(
            unfit("down", format!("with {link} down"))
                .shell(down(link))
                .short_life(),
        );
        all.push(
            unfit("goes-down", format!("after {link} went down"))
                .start()
                .shell(down(link))
                .monitor_and_stop(),
        );
        if !peers.is_empty() {
            all.push(
                unfit("unplugged", format!("after {link} lost its carrier"))
                    .start()
                    .shell(&peers)
                    .monitor_and_stop(),
            );
        }
    }
    all
}
