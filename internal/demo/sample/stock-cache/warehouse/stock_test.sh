. warehouse/stock.sh
expect "in stock" "$(stock)" 12
