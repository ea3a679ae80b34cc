"""Large, feasible cluster configurations."""

import re

# A service is a chain of four resources, and a fifth that keeps apart from it and from the next service.
RESOURCES_PER_SERVICE = 5
# Among this many resources, each service is tied to the next.
RESOURCES_PER_GROUP = 50


def primitive(number: int) -> str:
    return (
        f'<primitive id="r{number}" class="ocf" provider="pacemaker" type="Dummy">'
        f'<instance_attributes id="i{number}">'
        f'<nvpair id="v{number}" name="state" value="/run/r{number}"/></instance_attributes>'
        f'<operations><op id="m{number}" name="monitor" interval="10s"/></operations></primitive>'
    )


def constraints_of(number: int, nodes: int) -> list[str]:
    position = number % RESOURCES_PER_SERVICE
    if position == 0:
        return [f'<rsc_location id="l{number}" rsc="r{number}" node="n{number % nodes + 1}" score="-INFINITY"/>']
    if position < RESOURCES_PER_SERVICE - 1:
        return [
            f'<rsc_colocation id="c{number}" rsc="r{number}" with-rsc="r{number - 1}" score="INFINITY"/>',
            f'<rsc_order id="o{number}" first="r{number - 1}" then="r{number}"/>',
        ]
    avoided = [number - position]
    is_last_of_group = (number + 1) % RESOURCES_PER_GROUP == 0
    if not is_last_of_group:
        avoided.append(number + 1)
    return [
        f'<rsc_colocation id="a{number}-{other}" rsc="r{number}" with-rsc="r{other}" score="-INFINITY"/>'
        for other in avoided
    ]


def cib(resources: int, nodes: int) -> str:
    node_ids = range(1, nodes + 1)
    online = 'in_ccm="true" crmd="online" join="member" expected="member"'
    lines = [
        '<cib validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0" have-quorum="1" dc-uuid="1">'
        "<configuration>",
        '<crm_config><cluster_property_set id="p">'
        '<nvpair id="s" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>',
    ]
    lines.append("<nodes>")
    lines.extend(f'<node id="{node}" uname="n{node}"/>' for node in node_ids)
    lines.append("</nodes>")
    lines.append("<resources>")
    lines.extend(primitive(number) for number in range(resources))
    lines.append("</resources><constraints>")
    for number in range(resources):
        lines.extend(constraints_of(number, nodes))
    lines.append("</constraints></configuration>")
    lines.append("<status>")
    lines.extend(f'<node_state id="{node}" uname="n{node}" {online}/>' for node in node_ids)
    lines.append("</status></cib>")
    return "\n".join(lines)


def cib_with_passwords(resources: int) -> str:
    """Each resource has a password of its own, and a finding from which it must be kept."""
    state_parameter = r'name="state" value="/run/(\w+)"'
    password_parameter = r'name="password" value="secret-of-\1"'
    return re.sub(state_parameter, password_parameter, cib(resources, nodes=3))


def cib_with_patterns(resources: int) -> str:
    """Each resource is named by a pattern."""
    locations = "\n".join(
        f'<rsc_location id="p{number}" rsc-pattern="^r{number}(-.*)?$" node="n1" score="10"/>'
        for number in range(resources)
    )
    return cib(resources, nodes=3).replace("</constraints>", f"{locations}</constraints>")
