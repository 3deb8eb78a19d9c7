#!/bin/sh
# Run as root, once station is installed in /opt/station. It is safe to run again after an upgrade.
set -eu
cd "$(dirname "$0")"

install -D -m 644 station.sysusers /etc/sysusers.d/station.conf
install -D -m 644 station.modules /etc/modules-load.d/station.conf
install -m 644 station@.service station-monitor@.service /etc/systemd/system/
systemd-sysusers
install -d -m 755 /etc/station
install -d -m 2770 -o station -g station /var/lib/station
ln -sf /opt/station/bin/station /usr/local/bin/station
systemctl restart systemd-modules-load
systemctl daemon-reload
