//! Nodes are numbers in the simulation, and names to the agent.

pub fn node_name(node: usize) -> String {
    format!("n{node}")
}

pub fn node_index(name: &str) -> usize {
    name[1..].parse().unwrap()
}
