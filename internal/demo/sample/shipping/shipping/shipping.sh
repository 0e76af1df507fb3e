shipping() { [ "$1" -ge 5000 ] && echo 0 || echo 490; }
