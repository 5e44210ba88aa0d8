// Handlers on database/sql's pool and lib/pq.
package main

import (
	"database/sql"
	"io"
	"log"
	"net/http"
	"os"

	_ "github.com/lib/pq"
)

func inbox(db *sql.DB, order string) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback()
	claim, err := tx.Exec("INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING", order)
	if err != nil {
		return err
	}
	if rows, _ := claim.RowsAffected(); rows == 1 {
		if _, err := tx.Exec("INSERT INTO shipments VALUES ($1)", order); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func recordAfter(db *sql.DB, order string) error {
	var seen bool
	err := db.QueryRow("SELECT EXISTS (SELECT FROM inbox WHERE id = $1)", order).Scan(&seen)
	if err != nil || seen {
		return err
	}
	if _, err := db.Exec("INSERT INTO shipments VALUES ($1)", order); err != nil {
		return err
	}
	_, err = db.Exec("INSERT INTO inbox VALUES ($1)", order)
	return err
}

func main() {
	db, err := sql.Open("postgres", os.Getenv("DATABASE_URL")+"?sslmode=disable")
	if err != nil {
		log.Fatal(err)
	}
	handlers := map[string]func(*sql.DB, string) error{"/inbox": inbox, "/record_after": recordAfter}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		if err := handlers[r.URL.Path](db, string(order)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})))
}
