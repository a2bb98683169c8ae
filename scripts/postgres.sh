# shellcheck shell=bash
# Starts a private PostgreSQL, until the calling script ends. Source it after common.sh.

postgres_programs() {
    printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1
}

need "$(postgres_programs)/initdb:postgresql"
PATH=$(postgres_programs):$PATH
postgres_home=$(mktemp -d /tmp/postgres.XXXXXX)
as_postgres=(env --chdir="$postgres_home")
# It refuses to run as root.
if ((EUID == 0)); then
    chown postgres "$postgres_home"
    as_postgres+=(setpriv --reuid=postgres --regid=postgres --clear-groups)
fi

stop_postgres() {
    "${as_postgres[@]}" pg_ctl stop --silent --mode=immediate --pgdata=data || true
    rm -rf "$postgres_home"
}

at_exit stop_postgres
"${as_postgres[@]}" initdb --no-sync --auth=trust --username=pullwright --encoding=UTF8 --locale=C data >/dev/null
# It listens on a socket in its own folder alone.
"${as_postgres[@]}" pg_ctl start --silent --pgdata=data --log=log \
    --options="-c listen_addresses= -c unix_socket_directories=$postgres_home -c max_connections=400" ||
    fail "PostgreSQL did not start: $(cat "$postgres_home/log")"
export PULLWRIGHT_TEST_POSTGRES=$postgres_home
