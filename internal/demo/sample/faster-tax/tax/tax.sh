tax() { echo $(($1 / 5)); }
