//! What the SDK offers beside the life cycle. The checker's tests try units and containers on a
//! real systemd and a real podman.

mod commands;
mod health;
mod places;
mod services;
mod support;
