//! From CIB elements to the model. Each file adds the methods for one part to `Reader`.

mod colocations;
mod configuration;
mod constraints;
mod id_index;
mod locations;
mod orders;
mod reader;
mod resource_set;
mod resources;
mod rule;
