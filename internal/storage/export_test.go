package storage

import "time"

func (db *DB) SetPatience(patience time.Duration) { db.patience = patience }
