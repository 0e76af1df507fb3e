# Runs every test, and stops at the first that fails.
expect() {
	[ "$2" = "$3" ] && return
	echo "$1: got '$2', want '$3'"
	exit 1
}

for test in */*_test.sh; do
	if (. "./$test"); then
		echo "ok   $test"
	else
		echo "FAIL $test"
		exit 1
	fi
done
