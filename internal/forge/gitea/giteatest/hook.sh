#!/bin/sh
# Stands for each of a repository's hooks. Starting Gitea's binary is most of what a push
# costs, so this spares the starts at which Gitea would look at one variable or name and exit.
name=${0##*/}
[ "$GITEA_INTERNAL_PUSH" != true ] || exit 0
if [ "$name" = update ]; then
	case $1 in refs/pull/*) exit 1 ;; *) exit 0 ;; esac
fi
GOGC=off exec "$INTERLOCK_TEST_GITEA" hook --config="${0%/hooks/*}/app.ini" "$name"
