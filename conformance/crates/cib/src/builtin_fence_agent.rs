//! The fence agent that ocfkit installs on the nodes of a scenario. A configuration may name it,
//! although no host has it installed.

pub const NAME: &str = "fence_ocfkit";
pub const METADATA: &str = r#"<?xml version="1.0"?>
<resource-agent name="fence_ocfkit" shortdesc="Power switch for the nodes of an ocfkit scenario">
  <longdesc>Cuts a node's power. It stays off until the scenario switches it on.</longdesc>
  <parameters>
    <parameter name="action"><content type="string" default="reboot"/><shortdesc lang="en">Action</shortdesc></parameter>
    <parameter name="port"><content type="string"/><shortdesc lang="en">The node</shortdesc></parameter>
    <parameter name="ip"><content type="string"/><shortdesc lang="en">An address that must answer for the device to work</shortdesc></parameter>
  </parameters>
  <actions>
    <action name="on"/><action name="off"/><action name="reboot"/><action name="monitor"/><action name="metadata"/>
  </actions>
</resource-agent>
"#;
