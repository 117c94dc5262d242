package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// counts says how often each word occurs.
type counts map[string]int

// mapTask counts the words of its share of the files, and leaves a part for each reduce task.
func (j job) mapTask(index int) error {
	all, input := counts{}, os.DirFS(j.input)
	err := fs.WalkDir(input, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || share(path, j.maps) != index {
			return err
		}
		text, err := fs.ReadFile(input, path)
		if !utf8.Valid(text) { // not text
			return err
		}
		for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
			all[strings.ToLower(string(word))]++
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read %s: %w", j.input, err)
	}
	for reduce := range j.reduces {
		part := maps.Clone(all)
		maps.DeleteFunc(part, func(word string, _ int) bool { return share(word, j.reduces) != reduce })
		if err := j.save(fmt.Sprintf("part-%d-%d", reduce, index), part); err != nil {
			return err
		}
	}
	return nil
}

// reduceTask adds up its parts. No other has its words, so only its commonest can be in the result.
func (j job) reduceTask(index int) error {
	all, err := j.sum(fmt.Sprintf("part-%d", index), j.maps)
	if err != nil {
		return err
	}
	top := counts{}
	for _, word := range all.commonest(j.top) {
		top[word] = all[word]
	}
	return j.save(fmt.Sprintf("top-%d", index), top)
}

func (j job) printResult() error {
	all, err := j.sum("top", j.reduces)
	for _, word := range all.commonest(j.top) {
		fmt.Printf("%9d %s\n", all[word], word)
	}
	return err
}

func share(key string, shares int) int { return int(crc32.ChecksumIEEE([]byte(key)) % uint32(shares)) }

func (c counts) commonest(n int) []string {
	words := slices.SortedFunc(maps.Keys(c), func(a, b string) int { return cmp.Or(c[b]-c[a], cmp.Compare(a, b)) })
	return words[:min(n, len(words))]
}

// save renames a whole file into place, since a task whose node is cut off may run twice at once.
func (j job) save(name string, c counts) error {
	if err := os.MkdirAll(j.work, 0o750); err != nil {
		return err
	}
	text, _ := json.Marshal(c)
	draft := filepath.Join(j.work, os.Getenv("WEFT_CONTAINER_ID"))
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, filepath.Join(j.work, name))
}

// sum adds up the files prefix-0 to prefix-(n-1).
func (j job) sum(prefix string, n int) (counts, error) {
	all := counts{}
	for i := range n {
		text, err := os.ReadFile(filepath.Join(j.work, fmt.Sprintf("%s-%d", prefix, i)))
		if err != nil {
			return nil, err
		}
		var part counts
		if err := json.Unmarshal(text, &part); err != nil {
			return nil, err
		}
		for word, count := range part {
			all[word] += count
		}
	}
	return all, nil
}
