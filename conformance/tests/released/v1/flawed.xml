<?xml version="1.0"?>
<resource-agent name="flawed">
  <version>1.1</version>
  <longdesc lang="en">Has a flaw for most rules.</longdesc>
  <shortdesc lang="en"></shortdesc>
  <parameters>
    <parameter name="port" required="1" reloadable="1" hidden="1">
      <longdesc lang="en">A port.</longdesc>
      <shortdesc lang="en">Port</shortdesc>
      <content type="integer" default="http"/>
    </parameter>
    <parameter name="port">
      <deprecated><replaced-with name="socket"/></deprecated>
      <shortdesc lang="en">Port</shortdesc>
      <content type="string"/>
      <extra/>
    </parameter>
  </parameters>
  <actions>
    <action name="start" timeout="soon"/>
    <action name="promote" timeout="20s"/>
    <action name="monitor" timeout="20s" interval="10s" role="Slave"/>
    <action name="monitor" timeout="20s" interval="10s" depth="10"/>
    <action name="monitor" timeout="20s" depth="20"/>
    <action name="meta-data" timeout="5s"/>
  </actions>
</resource-agent>
