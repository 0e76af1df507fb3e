cart_total() { echo $(($1 * $2)); }
