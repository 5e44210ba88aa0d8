// Go's client offers HTTP/2.
package main

import (
	"log"
	"net/http"
	"os"
)

func main() {
	reply, err := http.Post("https://api.shop.test/go/"+os.Args[1], "text/plain", nil)
	if err != nil || reply.StatusCode != 200 {
		log.Fatal(reply, err)
	}
}
