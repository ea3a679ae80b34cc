//! The calls that both sides get. Attributes that patterns may reach begin with `t-`.

/// Each form of call that Debian's agents make, and the SDK. `other` keeps scores away from the
/// live resource.
pub const AGENT_CALLS: &str = r#"pacemakerd -$
pacemakerd --features
crm_master --version
crm_attribute --version --output-as=xml
crm_node -n
crm_node -l
crm_node --list
crm_node -p
crm_node --partition
crm_node -l -p
crm_node -i
crm_node -q
crm_attribute --type=crm_config --name=stonith-enabled --query --quiet --default=true
crm_attribute --type=crm_config --name=no-quorum-policy --query
crm_attribute --name cluster-name --query
crm_attribute --type crm_config --name db_REPL_INFO -s mysql_replication --query -q
crm_attribute --type crm_config --name db_REPL_INFO -s mysql_replication -v 'n1|bin.1|4' -q
crm_attribute --type crm_config --name db_REPL_INFO -s mysql_replication --query -q
crm_attribute --type crm_config --name db_REPL_INFO -s mysql_replication -D
crm_attribute -N n1 -l reboot --name t-seq -v 7
crm_attribute -N n1 -l reboot --name t-seq --quiet
crm_attribute -N n1 -l reboot --name t-seq --query
crm_attribute -l reboot -N n2 -n t-seq -G -q
crm_attribute -N n1 -l reboot --name t-seq --update true
crm_attribute -N n1 -l reboot --name t-seq --delete
crm_attribute -N n1 -l reboot --name t-seq -D
crm_attribute -n t-seq -v 0 -l reboot
crm_attribute --lifetime=reboot --name=t-seq --node=n1 --update=""
crm_attribute --lifetime=reboot --name=t-seq --node=n1 --query --quiet
crm_attribute -l forever --node=n2 -n t-kept -v 'a b'
crm_attribute -l forever -n t-kept -G --quiet
crm_attribute --type nodes --node n2 -n t-kept -G -q
crm_attribute --name t-none --query --quiet --default "" --node n2
crm_attribute --node n2 --name '#health-azure' --update -1000000 --lifetime=forever
crm_attribute --name '#health-azure' --delete --node n2
crm_attribute -t nodes -N n2 -n standby -v on --lifetime=forever
crm_mon -1
crm_mon -n1
crm_attribute -t nodes -N n2 -n standby -v off --lifetime=forever
crm_attribute --quiet -t nodes --node n1 -z -n cpu
crm_attribute -t nodes --node n1 -z -n cpu -v 4
crm_attribute --quiet -t nodes --node n1 -z -n cpu
OCF_RESOURCE_INSTANCE=other crm_attribute --promotion -v 5
OCF_RESOURCE_INSTANCE=other crm_attribute -p -G -N n1
OCF_RESOURCE_INSTANCE=other crm_attribute -p -v -INFINITY
crm_attribute -p other -v 100 -N n2
crm_attribute -p other -D -N n2
OCF_RESOURCE_INSTANCE=other crm_attribute --promotion -D
OCF_RESOURCE_INSTANCE=other crm_master -Q -l reboot -v 10
OCF_RESOURCE_INSTANCE=other crm_master -q -l reboot -v INFINITY
OCF_RESOURCE_INSTANCE=other crm_master -q -l reboot -G
OCF_RESOURCE_INSTANCE=other crm_master -N n2 -l reboot -D
OCF_RESOURCE_INSTANCE=other crm_master --lifetime forever --node n1 --quiet --update -1000
OCF_RESOURCE_INSTANCE=other crm_master --lifetime forever --quiet --get-value
attrd_updater -n '#health-cpu' -U green -d 100ms
attrd_updater -n '#health-cpu' -B green -d 100ms
attrd_updater -D -n '#health-cpu' -d 100ms
attrd_updater -n t-ping -v 3 -d 0 -q
attrd_updater -d 0 -S status -n t-ping -B 4
attrd_updater -D -S state -n t-ping
attrd_updater -n t-ping --update-both 5 --delay 0
attrd_updater -n t-ping --update-delay --delay 0
attrd_updater -n t-ping -Q
attrd_updater --query -n t-ping -N n1
attrd_updater -n t-ping -N n2 -D
attrd_updater -p -n t-gtid -Q
attrd_updater -p -n t-gtid -U 0-1-2
attrd_updater -p -N n2 -n t-gtid -Q
attrd_updater -p --name t-gtid --node n2 --update 3
attrd_updater --private --lifetime reboot --name t-gtid --query --node n2
attrd_updater --node n1 --private --name t-gtid --update='a"b\n'
attrd_updater --node n1 --private --name t-gtid --query
attrd_updater --node n1 --private --name t-gtid --query --output-as=xml
attrd_updater --private --lifetime reboot --name t-gtid --delete
cibadmin -Q
cibadmin -Q --xpath "//node_state[@crmd='online']//nvpair[@name='t-ping']"
cibadmin -Q --xpath "//node_state//nvpair[@name='master-other']"
crm_mon -1 --as-xml
crm_mon -1X
crm_mon -r --as-xml
crm_mon -1 --output-as=xml
crm_mon -r --output-as=xml
bash -c 'CIB_file=<(cibadmin -Q) crm_mon -1 --output-as=xml'
crm_simulate -LS
stonith_admin -H '*' --output-as xml
crm_resource --resource test --meta --get-parameter notify
crm_resource --list-operations -N n1
crm_resource -Q -r test -z -g cpu
crm_resource -B -r test -N n2 -Q"#;

/// What the agents do with a resource that is no clone.
pub const PLAIN_AGENT_CALLS: &str = "crm_resource -Q -r test -z -g cpu
crm_resource -r test -z -p cpu -v 2
crm_resource -r test -z -p cpu -v 3
crm_resource -Q -r test -z -g cpu
crm_resource --resource=test --utilization --delete-parameter=cpu
crm_resource --resource=test --utilization --delete-parameter=cpu
crm_resource -r test --locate
crm_resource -r test --locate --output-as=xml
crm_resource --list-operations -N n1
crm_resource --list-operations -N n2
crm_simulate -LS
crm_mon -1 -r -A -f
crm_mon -n1
crm_mon --output-as=xml";

/// Calls of Debian's agents that the stand-ins refuse. docs/pacemaker.md says why.
pub const UNSUPPORTED: &str = "crm_mon -p /run/pid -d -i 15 -h /run/page.html
crm_mon -p /run/pid -d -i 15 --output-as=html --output-to=/run/page.html
crm_resource --fail --resource test
crm_simulate -Ls
stonith_admin --reboot=n1 --tag controld";

/// Where releases differ, and mistakes that agents make.
pub const EDGE_CASES: &str = r#"crm_attribute -N n1 -n t-a --update -INFINITY
crm_attribute -N n1 -n t-a --update=-INFINITY
crm_attribute -N n1 -n t-a --update -word
crm_attribute -N n1 -nt-a -G
crm_attribute -N n1 -n t-a -v
crm_attribute -N n1 -n t-a --nmae
crm_attribute -N n1 -n t-a -v é
LC_ALL=C.UTF-8 crm_attribute -N n1 -n t-a -v é
CHARSET=UTF-8 crm_attribute -N n1 -n t-a -v é
cibadmin -Q --xpath //é
crm_attribute -N n1 -n t-a -v "$(printf 'a\tb\nc')"
crm_attribute -N n1 -n t-a -G
crm_attribute -N n1 -n t-a -G -q
crm_attribute -N n1 -n t-a -v 1 --wait=sometime
crm_attribute -N n1 --attr-name t-a --attr-value 2
crm_attribute -N n1 -n t-a --delete-attr
crm_attribute -N n1 -n t-a --delete-attr=yes
crm_attribute -N n1 -n t-new -v value++
crm_attribute -N n1 -n t-new -v value++ --score
crm_attribute -N n1 -n t-new -i own-id -G
crm_attribute -N n1 -n t-new -i nodes-1-t-new -G
crm_attribute -N localhost -n t-new -G
crm_attribute -N auto -n t-new -l reboot -v 1
crm_attribute -N nowhere -n t-a -G
crm_attribute -N n1 -D
crm_attribute -N n1 -l reboot -n '#feature-set' -G
OCF_RESOURCE_INSTANCE= crm_attribute -p -v 1
OCF_RESOURCE_INSTANCE= crm_master -v 1
crm_master -r other -v ''
crm_master -r other --update=-INFINITY
attrd_updater -U 1
attrd_updater -n t-b -B 1
attrd_updater -n t-b -U 2 -N n2
attrd_updater -n t-b -Q -A
attrd_updater -n t-far -U 3 -N nowhere
attrd_updater -n t-far --update -INFINITY
env -u OCF_RESKEY_CRM_meta_on_node attrd_updater -n t-b -Q
crm_node -N 2
crm_node -N 9
crm_node -n --output-as=xml
crm_node -l --output-as=xml
crm_node -p --output-as=xml
crm_node -q --output-as=xml
crm_node -i --output-as=xml
crm_resource -r test --locate
crm_resource -r test-clone --locate -Q
crm_resource -r test -W --output-as=xml
crm_resource -r test -g pidfile
crm_resource -r test -g pidfile --output-as=xml
crm_resource -r test -g nothing
crm_resource -r other --locate
crm_resource --locate
crm_mon -1 -r -A -f
crm_mon -n1 -A -f
cibadmin -Q --xpath //nothing
cibadmin -Q --xpath '//nodes/node[@id=2]'
cibadmin -Q --xpath '//node_state[@in_ccm="true"]/transient_attributes'
cibadmin -Q -o nodes
stonith_admin -H n2"#;

/// Random calls that read and change the same few attributes.
pub fn generate(seed: u64, count: usize) -> Vec<String> {
    let mut generator = CallGenerator(fastrand::Rng::with_seed(seed));
    (0..count).map(|_| generator.next_call()).collect()
}

struct CallGenerator(fastrand::Rng);

impl CallGenerator {
    /// One of the choices, which have `|` between them. Repeating one makes it likelier.
    fn pick(&mut self, choices: &'static str) -> &'static str {
        let choices: Vec<&str> = choices.split('|').collect();
        self.0.choice(choices).unwrap()
    }

    /// In the commands here, `#` stands for the value.
    fn next_call(&mut self) -> String {
        let name = self
            .pick("-n t-a|-n t-b|--name t-c|--name=t-d|-n t-a|-n t-b|--pattern '^t-[ab]'|-P ^t-");
        let node = self.pick("||-N n1|-N n2|--node n2|--node=localhost");
        let values =
            r#"1|-7|INFINITY|-INFINITY|'two words'|'a"b'|'c\d'|'<&>'|"it's"|''|value++|value+=5"#;
        let mut value = self.pick(values).to_owned();
        // 2.1.5 gets an increment by pattern wrong, and the stand-in refuses it.
        if name.contains('^') {
            value = value.replace("value+", "x");
        }
        let extra = self.pick("||||--wait=local|--wait cluster|--output-as=xml|--output-as xml");
        let tools =
            "crm_attribute|crm_attribute|crm_attribute|attrd_updater|attrd_updater|crm_master";
        match self.pick(tools) {
            "crm_attribute" => {
                let lifetimes =
                    "|-l reboot|-l reboot|--lifetime forever|-t status|--type=nodes|-t crm_config";
                let lifetime = self.pick(lifetimes);
                let commands = "|-G|--query -q|-G -d other|-D|--delete|\
                                -v #|-v #|--update #|--update=#|-v # --score";
                let command = self.pick(commands).replace('#', &value);
                format!("crm_attribute {name} {node} {lifetime} {command} {extra}")
            }
            "attrd_updater" => {
                let commands = "|-Q|--query --all|-D|-U #|-v #|--update #|--update=#|-B # -d 0";
                let command = self.pick(commands).replace('#', &value);
                let private = if name.contains("t-d") {
                    "--private"
                } else {
                    ""
                };
                format!("attrd_updater {name} {node} {private} {command} {extra}")
            }
            _ => {
                let lifetime = self.pick("|-l reboot");
                let commands = "-G|--get-value -Q|-D|-v #|--update #";
                let command = self.pick(commands).replace('#', &value);
                format!("crm_master -r other {node} {lifetime} {command}")
            }
        }
    }
}
