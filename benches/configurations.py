"""Large, feasible cluster configurations."""
import re


def cib(resources: int, nodes: int) -> str:
    """Services of five resources: a chain of four, and a fifth apart from it and from the next service."""
    primitives, constraints = [], []
    for n in range(resources):
        primitives.append(
            f'<primitive id="r{n}" class="ocf" provider="pacemaker" type="Dummy"><instance_attributes id="i{n}">'
            f'<nvpair id="v{n}" name="state" value="/run/r{n}"/></instance_attributes>'
            f'<operations><op id="m{n}" name="monitor" interval="10s"/></operations></primitive>'
        )
        if n % 5 == 0:
            constraints.append(f'<rsc_location id="l{n}" rsc="r{n}" node="n{n % nodes + 1}" score="-INFINITY"/>')
        elif n % 5 < 4:
            constraints.append(f'<rsc_colocation id="c{n}" rsc="r{n}" with-rsc="r{n - 1}" score="INFINITY"/>')
            constraints.append(f'<rsc_order id="o{n}" first="r{n - 1}" then="r{n}"/>')
        else:
            others = [n - 4] + [n + 1] * (n % 50 != 49)
            constraints += [f'<rsc_colocation id="a{n}-{m}" rsc="r{n}" with-rsc="r{m}" score="-INFINITY"/>' for m in others]
    numbers = range(1, nodes + 1)
    state = 'in_ccm="true" crmd="online" join="member" expected="member"'
    parts = [
        '<cib validate-with="pacemaker-3.9" epoch="1" num_updates="0" admin_epoch="0" have-quorum="1" dc-uuid="1"><configuration>',
        '<crm_config><cluster_property_set id="p"><nvpair id="s" name="stonith-enabled" value="false"/></cluster_property_set></crm_config>',
        "<nodes>", *(f'<node id="{n}" uname="n{n}"/>' for n in numbers), "</nodes>",
        "<resources>", *primitives, "</resources><constraints>", *constraints, "</constraints></configuration>",
        "<status>", *(f'<node_state id="{n}" uname="n{n}" {state}/>' for n in numbers), "</status></cib>",
    ]
    return "\n".join(parts)


def passwords(resources: int) -> str:
    """Each resource has a password of its own, and a finding from which it must be kept."""
    return re.sub(r'name="state" value="/run/(\w+)"', r'name="password" value="secret-of-\1"', cib(resources, 3))


def patterns(resources: int) -> str:
    """Each resource is named by a pattern."""
    locations = (f'<rsc_location id="p{n}" rsc-pattern="^r{n}(-.*)?$" node="n1" score="10"/>' for n in range(resources))
    return cib(resources, 3).replace("</constraints>", "\n".join(locations) + "</constraints>")
