//! The host's name is not the node's, as where one has a domain and the other has none.

use crate::prelude::*;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

fn generate(observed: &Observations) -> Vec<Experiment> {
    if !observed.calls_cluster_tools {
        return Vec::new();
    }
    let command = "echo 127.0.0.1 host.example.org host >>/etc/hosts; hostname host.example.org";
    let experiment = Experiment::new(
        Impact::Harmless,
        "host-name",
        "on a host whose name is not the node's",
    );
    vec![observed.whole_life_cycle(experiment.shell(command))]
}
