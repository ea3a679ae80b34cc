//! Tests of the ocfkit binary. Most need root and the packages that scripts/test installs.

mod bad_input;
mod bytes;
mod catalogs;
mod checkouts;
mod cluster;
mod debian;
mod disturbances;
mod driver;
mod drop_ins;
mod lines;
mod lint;
mod mocks;
mod own_tests;
mod packages;
mod postgresql;
mod released;
mod reports;
mod rules;
mod sandbox;
mod scaffold;
mod sdk_agents;
mod snippet;
mod suite;
mod support;
mod verdicts;
mod verify;
