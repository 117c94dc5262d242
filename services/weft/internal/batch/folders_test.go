package batch

import (
	"path"
	"strings"
	"testing"
)

func TestFoldersStayInsideAndApart(t *testing.T) {
	for _, test := range []struct {
		written, lines, want string
		ignoreCase           bool
	}{
		{written: "out", lines: "a|b", want: "out/0 out/1"},
		{written: "out/{{}}", lines: "a", want: "out/{}/0"},
		{written: "{}", lines: "a|./b//c/|a-b|..a", want: "a b/c a-b ..a"},
		{written: "../out/s-{}/{#}", lines: "a|a", want: "../out/s-a/0 ../out/s-a/1"},
		{written: "/{}", lines: "a|A", want: "/a /A"},
		{written: "out/{}", lines: "a|A", ignoreCase: true, want: `does not tell from "out/A"`},
		{written: "out/{}", lines: "a|b|./a", want: `task 0 (a) and task 2 (./a) would share the folder "out/a";`},
		{written: "out/{}", lines: "a/b|a-b|a", want: `"out/a", which holds "out/a/b"`},
		{written: "out/{}", lines: "a|..", want: `task 1 (..) has ".." for {}`},
		{written: "out/x{}", lines: "a/../../b", want: "names no folder inside"},
		{written: "out/{}", lines: "/etc", want: "names no folder inside"},
		{written: "out/{}", lines: "./", want: "names no folder inside"},
		{written: "out/{}", lines: "a\x00", want: "names no folder inside"},
		{written: "out/.{}", lines: "./a", want: "names no folder inside"},
		{written: "out/{}/..", lines: "a", want: "names no folder inside"},
		{written: "out/{}", lines: " ", want: "has no value for {}"},
		{written: "out/{}", lines: strings.Repeat("x", 256), want: "longer than 255 bytes"},
	} {
		var job Job
		job.SetLines(strings.Split(test.lines, "|"))
		folders, err := job.Folders(test.written)
		if err != nil {
			t.Fatal(err)
		}
		canonical := strings.Clone
		if test.ignoreCase {
			canonical = strings.ToLower
		}
		if err := folders.Check(canonical); err != nil {
			if !strings.Contains(err.Error(), test.want) {
				t.Errorf("%+v: %v", test, err)
			}
			continue
		}
		var got []string
		for index := range job.Len() {
			got = append(got, path.Join(folders.Root, folders.Of(index)))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
