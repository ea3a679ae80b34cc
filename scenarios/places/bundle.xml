<bundle id="box">
  <meta_attributes id="box-meta">
    <nvpair id="box-target" name="container-attribute-target" value="host"/>
  </meta_attributes>
  <podman image="localhost/host" replicas="3" promoted-max="1" network="host"/>
  <network control-port="3122"/>
  <storage>
    <storage-mapping id="box-usr" source-dir="/usr" target-dir="/usr" options="ro"/>
    <storage-mapping id="box-data" source-dir="DIR" target-dir="DIR" options="rw"/>
    <storage-mapping id="box-socket" source-dir="/run/mysqld" target-dir="/run/mysqld" options="rw"/>
  </storage>
  <primitive id="db" class="ocf" provider="example" type="mariadb">
    <instance_attributes id="db-parameters">
      <nvpair id="db-config" name="config" value="DIR/my.cnf"/>
      <nvpair id="db-datadir" name="datadir" value="DIR/data"/>
      <nvpair id="db-password" name="password" value="correct-horse"/>
    </instance_attributes>
    <meta_attributes id="db-meta">
      <nvpair id="db-notify" name="notify" value="true"/>
    </meta_attributes>
    <operations>
      <op id="db-monitor-promoted" name="monitor" role="Promoted" interval="1s" timeout="20s"/>
      <op id="db-monitor-unpromoted" name="monitor" role="Unpromoted" interval="2s" timeout="20s"/>
    </operations>
  </primitive>
</bundle>
