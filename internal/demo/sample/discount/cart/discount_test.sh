. cart/discount.sh
expect "4 at 250, less a tenth" "$(discounted 4 250)" 900
