//! A client talks to the service, and says what it does not expect.

use crate::prelude::*;
use crate::support::bystanders::BYSTANDER;

pub const GENERATOR: DisturbanceGenerator = DisturbanceGenerator {
    target: DisturbanceTarget::World,
    generate,
};

const MAX_PORTS: usize = 2;

fn generate(observed: &Observations) -> Vec<Experiment> {
    let ports = observed
        .resource_objects(ObjectKind::Socket)
        .filter_map(HostObject::tcp_port);
    let mut experiments = Vec::new();
    for port in ports.take(MAX_PORTS) {
        let circumstances = format!("after a client had written to port {port}");
        let experiment = Experiment::new(
            Impact::Harmless,
            format!("port:{port}:traffic"),
            circumstances,
        );
        let command = format!("{BYSTANDER} talk {port}");
        experiments.push(experiment.start().monitor().shell(command).monitor().stop());
    }
    experiments
}
