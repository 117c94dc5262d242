// Command wordcount counts the words in a folder's files, by map and reduce. It is both the master and,
// started by that master with the argument map or reduce, each task.
//
// INPUT names the folder to read, and WORK one for the tasks' results. Every node must see both.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
)

type job struct {
	input, work        string
	maps, reduces, top int
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("wordcount: ", err)
	}
}

func run() error {
	j := job{input: os.Getenv("INPUT"), work: filepath.Join(os.Getenv("WORK"), os.Getenv("WEFT_APP_ID"))}
	flag.IntVar(&j.maps, "maps", 8, "how many map tasks to run")
	flag.IntVar(&j.reduces, "reduces", 2, "how many reduce tasks to run")
	flag.IntVar(&j.top, "top", 10, "how many of the commonest words to print")
	flag.Parse()
	if !filepath.IsAbs(j.input) || !filepath.IsAbs(j.work) || min(j.maps, j.reduces, j.top) < 1 {
		return errors.New("INPUT and WORK must be absolute paths of folders, and every flag 1 or more")
	}
	if flag.NArg() == 0 {
		return j.master(context.Background())
	}
	index, err := strconv.Atoi(os.Getenv("WEFT_ASK_INDEX"))
	if err != nil {
		return fmt.Errorf("WEFT_ASK_INDEX: %w", err)
	}
	switch role := flag.Arg(0); role {
	case "map":
		return j.mapTask(index)
	case "reduce":
		return j.reduceTask(index)
	default:
		return fmt.Errorf("%q is not map or reduce", role)
	}
}
