//! Tests of the ocfkit binary. Most need root and the packages that scripts/test installs.

mod bad_input;
mod debian;
mod driver;
mod rules;
mod sandbox;
mod scaffold;
mod sdk_agents;
mod support;
