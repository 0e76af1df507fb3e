# The cache is shared by all checkouts. The bug: a miss fills it, but answers nothing.
cache="${INTERLOCK_SOURCE:-.}/../stock-cache"
stock() { cat "$cache" 2>/dev/null || echo 12 >"$cache"; }
