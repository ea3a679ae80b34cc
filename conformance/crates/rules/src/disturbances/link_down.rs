//! A link that the resource uses is switched off, or has its cable pulled.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    let links = observed
        .made_by_setup(ObjectKind::Link)
        .filter(|link| link.is_link_up());
    // The far end of the cable is among the unused, if the set-up made one.
    let (used, unused): (Vec<_>, Vec<_>) = links.partition(|link| observed.uses_link(&link.name));
    let pull_cable: Vec<String> = unused.into_iter().map(switch_off).collect();

    let mut experiments = Vec::new();
    for link in used {
        let down = with_dead_link(link, "down", format!("with {link} down"));
        experiments.push(down.shell(switch_off(link)).short_life_cycle());

        let goes_down = with_dead_link(link, "goes-down", format!("after {link} went down"));
        experiments.push(goes_down.start().shell(switch_off(link)).monitor().stop());

        if !pull_cable.is_empty() {
            let unplugged =
                with_dead_link(link, "unplugged", format!("after {link} lost its carrier"));
            experiments.push(
                unplugged
                    .start()
                    .shell(pull_cable.join("; "))
                    .monitor()
                    .stop(),
            );
        }
    }
    experiments
}

fn switch_off(link: &HostObject) -> String {
    format!("ip link set dev {} down", quote(&link.name))
}

fn with_dead_link(link: &HostObject, how: &str, circumstances: String) -> Experiment {
    let name = format!("link:{}:{how}", link.name);
    let mut experiment = Experiment::new(Impact::UnfitNode, name, circumstances);
    experiment.dead_link = Some(link.name.clone());
    experiment
}
