#!/usr/bin/env bash
# The life of the package, with the real dpkg and a real user, on a throwaway overlay of this system.
# Arguments: the folder with revisions 1 and 2, the database's URL, the push and admin addresses.
set -Eeuo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR
packages=$1 url=$2 push=$3 admin=$4
(($$ == 1)) || { echo "Run this under unshare --mount --pid, as package.rs does." >&2; exit 2; }

if [[ $0 != /packages/package.sh ]]; then
    layers=$packages/layers root=$packages/layers/root
    mkdir "$layers"
    mount -t tmpfs layers "$layers"
    mkdir "$layers"/{changes,work,root}
    mount -t overlay system -o "lowerdir=/,upperdir=$layers/changes,workdir=$layers/work" "$root"
    mount --rbind /dev "$root/dev"
    mount -t proc proc "$root/proc"
    # An empty /run keeps the package's scripts away from a systemd that runs outside.
    mount -t tmpfs run "$root/run"
    mkdir "$root/packages"
    cp "$0" "$packages"/*.deb "$root/packages"
    exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin \
        chroot "$root" bash /packages/package.sh /packages "$url" "$push" "$admin"
fi

settings=/etc/feedkeeper data=/var/lib/feedkeeper unit=/lib/systemd/system/feedkeeper.service
as_its_user=(setpriv --reuid feedkeeper --regid feedkeeper --init-groups --no-new-privs)

# Slim container images are set to leave manuals out.
install_revision() { dpkg --no-triggers --path-include '*' --install /packages/*-"$1"_*.deb; }
sums() { find "$@" -type f -exec sha256sum {} + | sort; }
from_unit() { sed -n "s/^$1=//p" "$unit"; }

# Replaces the subshell in which it is called.
# shellcheck disable=SC2046 # The unit's lines are lists of words.
service() {
    cd "$(from_unit WorkingDirectory)"
    umask "$(from_unit UMask)"
    exec "${as_its_user[@]}" env $(from_unit Environment) $(from_unit ExecStart)
}

refuses_to_start() {
    local said status=0
    said=$(service 2>&1) || status=$?
    [[ $status == "$(from_unit RestartPreventExitStatus)" && $said == *"$1"* ]]
}

post() { curl -s --noproxy '*' --data-binary "$1" "http://$push/?token=$2"; }
sport() { echo "<spocosy><sport id='$1' name='Sport $1' n='0' ut='2026-03-20 17:00:00'/></spocosy>"; }

receives() {
    service &
    until curl -so /dev/null --noproxy '*' "http://$admin/healthz"; do kill -0 $! && sleep 0.1; done
    [[ $(post "$(sport "$1")" wrong) != XML_RECEIVED_OK ]]
    [[ $(post "$(sport "$1")" "$(<$settings/push.token)") == XML_RECEIVED_OK ]]
    until [[ -z $(ls $data/inbox) ]]; do kill -0 $! && sleep 0.1; done
    "${as_its_user[@]}" feedkeeper errors list
    kill $!
    wait $!
}

# Whatever this system has of the package is no part of the test.
dpkg --no-triggers --purge feedkeeper 2>/dev/null
rm -rf $settings $data

install_revision 1
[[ $(stat -c '%U:%G %a' $settings/{database.url,push.token} | uniq) == "root:feedkeeper 640" ]]
[[ $(<$settings/push.token) =~ ^[0-9a-f]{48}$ ]]
[[ $(zcat /usr/share/man/man1/feedkeeper.1.gz) == *"EXIT STATUS"* ]]
[[ -s /usr/share/bash-completion/completions/feedkeeper ]]
[[ -s /lib/systemd/system/feedkeeper-forward.service ]]
[[ -s /usr/share/doc/feedkeeper/deploy/site/index.html ]]
[[ $(dpkg-query -Wf '${Maintainer}' feedkeeper) == "feedkeeper maintainers <"*">" ]]
[[ $(zcat /usr/share/doc/feedkeeper/changelog.gz) == *Upgrading* ]]
[[ $(dpkg-parsechangelog -S Version -l /usr/share/doc/feedkeeper/changelog.Debian.gz) == *-1 ]]
[[ -z $(dpkg --verify feedkeeper) ]]

refuses_to_start "database.url is empty"
cp $settings/feedkeeper.toml /packages/as-shipped
sed -i '/^url_file/d; /^require_url/d' $settings/feedkeeper.toml
refuses_to_start "database.url is not set"

sed -e "/^\[push\]/a listen = '$push'" -e "/^\[admin\]/a listen = '$admin'" \
    /packages/as-shipped >$settings/feedkeeper.toml
echo "$url" >$settings/database.url
receives 1
sport 3 >/packages/dump.xml
"${as_its_user[@]}" feedkeeper import /packages/dump.xml
[[ -z $(find $data ! -user feedkeeper) ]]

before=$(sums $settings $data)
install_revision 2
[[ $(sums $settings $data) == "$before" ]]
dpkg --no-triggers --remove feedkeeper
[[ ! -e /usr/bin/feedkeeper && $(sums $settings $data) == "$before" ]]
install_revision 2
receives 2

before=$(sums $data)
dpkg --no-triggers --purge feedkeeper
[[ ! -e $settings && $(sums $data) == "$before" && $(stat -c %U $data) == feedkeeper ]]
[[ $(find $data/Parsed -type f | wc -l) == 2 ]]
echo "Every step held."
