# Queues the shop's branches as a team might, and ends at a busy moment.
set -eu
land() { ./interlock land "$@"; }

land docs/opening-hours cart/save-for-later
sleep 3
land tax/faster-rounding
sleep 3
land search/fuzzy-match
sleep 6
land login/passkeys
sleep 4
land cart/coupons
sleep 5
land --wait search/by-colour
land docs/returns cart/gift-wrap cart/bulk-discount search/synonyms
sleep 2
land --priority high login/expiry
land cart/empty-state search/typos shipping/lockers
sleep 4
