# shellcheck shell=sh
# A sound agent for a floating address. A test sources this after plain.sh, changes one thing and calls main.

# shellcheck disable=SC2034 # plain.sh reads it.
required='ip nic'
ip=${OCF_RESKEY_ip:-}
nic=${OCF_RESKEY_nic:-}

has_link() { [ -e "/sys/class/net/$nic" ]; }
is_held() {
    [ -n "$ip" ] && has_link || return 1
    found=$(ip -o address show dev "$nic" to "$ip") || fail 1 "cannot list addresses"
    [ -n "$found" ]
}
keep_secondaries() { echo 1 >"/proc/sys/net/ipv4/conf/$nic/promote_secondaries"; }
add() { ip address add "$ip/24" dev "$nic"; }
remove() { ip address del "$ip/24" dev "$nic"; }
announce() { :; }
before_stop() { :; }

monitor() { is_held || return 7; }
start() {
    has_link || fail 5 "there is no link $nic"
    is_held && return 0
    keep_secondaries
    add || fail 1 "cannot add the address"
    announce
}
stop() {
    before_stop
    is_held || return 0
    remove || fail 1 "cannot remove the address"
}
