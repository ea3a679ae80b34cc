//! One file for each way of disturbing an agent.
//!
//! A generator looks at what the agent was seen to use, and makes experiments. It judges nothing:
//! the invariants do that, by each experiment's `Impact`.

/// Declares the modules, and lists their generators.
macro_rules! generators {
    ($($module:ident,)*) => {
        $(mod $module;)*

        pub const GENERATORS: &[ocfkit_engine::DisturbanceGenerator] = &[$($module::GENERATOR),*];
    };
}

// Among disturbances of equal priority, the generators take turns in this order.
generators! {
    path_spellings,
    address_spellings,
    other_address_family,
    loose_spellings,
    optional_values,
    compared_values,
    bad_values,
    clones,
    missing_setup,
    disks,
    link_down,
    untidy_network,
    replaced_resource,
    spoiled_files,
    unwritable_directories,
    lost_files,
    lost_process,
    login_noise,
    host_name,
    innocent_neighbours,
    other_addresses,
    near_twins,
    busy_resource,
    client_traffic,
    slow_service,
    repeated_operations,
    broken_commands,
    unused_programs,
}
