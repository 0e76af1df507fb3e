. cart/cart.sh
discounted() {
	full=$(total "$1" "$2")
	echo $((full * 9 / 10))
}
