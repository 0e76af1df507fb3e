# The door stays open for a second after it is pushed.
push_door() { closes=$(($(date +%s) + 1)); }
door() { [ "$(date +%s)" -lt "$closes" ] && echo open || echo closed; }
