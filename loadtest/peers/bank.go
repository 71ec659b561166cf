// The routes of loadtest/bank.cc, with net/http, lib/pq and redigo. Statements are prepared once.
package main

import (
	"database/sql"
	"io"
	"log"
	"math/rand"
	"net/http"
	"os"
	"strconv"

	"github.com/gomodule/redigo/redis"
	_ "github.com/lib/pq"
)

type row struct{ id, n int }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func anyID() int { return 1 + rand.Intn(10000) }

func readAny(statement *sql.Stmt) int {
	var r row
	must(0, statement.QueryRow(anyID()).Scan(&r.id, &r.n))
	return r.n
}

func route(path string, answer func() int) {
	http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, strconv.Itoa(answer())) })
}

func main() {
	db := must(sql.Open("postgres", os.Getenv("DATABASE_URL")))
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	one := must(db.Prepare("select id, n from world where id = $1"))
	many := must(db.Prepare("select id, n from world where id <= $1"))
	take := must(db.Prepare("update world set n = n - 1 where id = $1"))
	give := must(db.Prepare("update world set n = n + 1 where id = $1"))
	cache := &redis.Pool{MaxIdle: 16, MaxActive: 16, Wait: true,
		Dial: func() (redis.Conn, error) { return redis.DialURL(os.Getenv("REDIS_URL")) }}

	route("/row", func() int { return readAny(one) })
	route("/twenty", func() (sum int) {
		for i := 0; i < 20; i++ {
			sum += readAny(one)
		}
		return
	})
	route("/thousand", func() int {
		var all []row
		for rows := must(many.Query(1000)); rows.Next(); {
			var r row
			must(0, rows.Scan(&r.id, &r.n))
			all = append(all, r)
		}
		return len(all)
	})
	route("/move", func() int {
		from, to := anyID(), anyID()
		if from > to {
			from, to = to, from
		}
		own := must(db.Begin())
		defer own.Rollback()
		must(own.Stmt(take).Exec(from))
		must(own.Stmt(give).Exec(to))
		read := own.Stmt(one)
		return must(readAny(read)+readAny(read)+readAny(read), own.Commit())
	})
	http.HandleFunc("/cached", func(w http.ResponseWriter, _ *http.Request) {
		connection := cache.Get()
		defer connection.Close()
		io.WriteString(w, must(redis.String(connection.Do("GET", "k"))))
	})
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
