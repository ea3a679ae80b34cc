//! One module for each of Pacemaker's tools.

pub mod attrd_updater;
pub mod cibadmin;
pub mod crm_attribute;
pub mod crm_master;
pub mod crm_mon;
pub mod crm_node;
pub mod crm_resource;
pub mod crm_simulate;
pub mod pacemakerd;
pub mod stonith_admin;
