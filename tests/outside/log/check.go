// Check verifies a Cairn log with Go's own note and tlog packages.
//
//	check LOG-URL VERIFIER-KEY RECEIPTS [OLDER-CHECKPOINT...]
//
// It proves from the log's tiles that the current checkpoint includes each
// line of RECEIPTS and extends each older checkpoint.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// A server is the address of a log.
type server string

func (s server) get(path string) []byte {
	reply := must(http.Get(string(s) + "/" + path))
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", path, reply.Status)
	}
	return must(io.ReadAll(reply.Body))
}

func (server) Height() int { return 8 }

func (server) SaveTiles([]tlog.Tile, [][]byte) {}

func (s server) ReadTiles(tiles []tlog.Tile) ([][]byte, error) {
	var data [][]byte
	for _, tile := range tiles {
		// C2SP's paths are Go's, without the height.
		data = append(data, s.get(strings.Replace(tile.Path(), "tile/8/", "tile/", 1)))
	}
	return data, nil
}

func openCheckpoint(signed []byte, key note.Verifier) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	if lines[0] != key.Name() {
		log.Fatalf("the origin is %q and the key's name is %q", lines[0], key.Name())
	}
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	tiles, key := server(os.Args[1]), must(note.NewVerifier(os.Args[2]))
	receipts := strings.Fields(string(must(os.ReadFile(os.Args[3]))))
	checkpoints := os.Args[4:]
	tree := openCheckpoint(tiles.get("checkpoint"), key)
	hashes := tlog.TileHashReader(tree, tiles)

	for _, receipt := range receipts {
		var entry struct{ Index int64 }
		if err := json.Unmarshal([]byte(receipt), &entry); err != nil {
			log.Fatal(err)
		}
		proof := must(tlog.ProveRecord(tree.N, entry.Index, hashes))
		leaf := tlog.RecordHash([]byte(receipt))
		if err := tlog.CheckRecord(proof, tree.N, tree.Hash, entry.Index, leaf); err != nil {
			log.Fatalf("receipt %d: %v", entry.Index, err)
		}
	}
	for _, file := range checkpoints {
		older := openCheckpoint(must(os.ReadFile(file)), key)
		proof := must(tlog.ProveTree(tree.N, older.N, hashes))
		if err := tlog.CheckTree(proof, tree.N, tree.Hash, older.N, older.Hash); err != nil {
			log.Fatalf("%s: %v", file, err)
		}
	}
	fmt.Printf("%d receipts and %d checkpoints are in the tree of size %d\n",
		len(receipts), len(checkpoints), tree.N)
}
