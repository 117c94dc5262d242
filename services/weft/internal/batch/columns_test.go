package batch

import (
	"slices"
	"strings"
	"testing"
)

// commands returns what the master would run for a list with a header, as arguments joined by bars.
func commands(list string, separator rune, command ...string) (all []string, _ error) {
	table, err := ReadTable(strings.NewReader(list), separator, true)
	if err != nil {
		return nil, err
	}
	job := jobOf(command...)
	job.SetTable(table)
	tasks, err := expandAll(job)
	for _, own := range tasks {
		all = append(all, strings.Join(own.Command, "|"))
	}
	return all, err
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	want := []string{"run|007|x y", "run||z"}
	for list, separator := range map[string]rune{
		"a,b\n007,x y\n,z":                            ',',
		"a,b\r\n\r\n007,x y\r\n,\r\n,z\r\n,\r\n":      ',',
		"\"a\",\"b\"\n\"007\",\"x y\"\n \n\"\",\"z\"": ',',
		"sep=;\r\na ; b;;\r\n007;x y;;\r\n;z;;\r\n":   ';',
		"B\tA\nx y\t007\nz\t\n":                       '\t',
	} {
		if got, err := commands(list, separator, "run", "{a}", "{b}"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", list, got, err)
		}
	}
}

func TestPlaceholders(t *testing.T) {
	const row = "{2},\"{#}, \"\"q\"\"\n\xe9\""
	for command, want := range map[string]string{
		"x|{1}{a}|{b c}|{#}": "x|{2}{2}|{#}, \"q\"\n\xe9|0",
		"x|{}":               "x|" + row,
		"x|-{#}":             "x|-0|{2}|{#}, \"q\"\n\xe9",
		"{a}|${1} ${a} ${#} ${HOME} {p,q} {1..3}": "{2}|${1} ${a} ${#} ${HOME} {p,q} {1..3}",
		"{a}|{print}|{print $1}|{{.Id}}":          "{2}|{print}|{print $1}|{{.Id}}",
		`x|{"k":{"v":{a}}}`:                       `x|{"k":{"v":{2}}}`,
		"find|{a}|-exec|rm|{}|;":                  "find|{2}|-exec|rm|{}|;",
		"sh|find {a} -exec rm {} +":               "sh|find {2} -exec rm {} +",
		"{a}|{{a}}{{9}}{{}}{{#}}{{other}}":        "{2}|{a}{9}{}{#}{other}",
	} {
		if got, err := commands("a,b c\n"+row, ',', strings.Split(command, "|")...); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q, %v", command, got, err)
		}
	}
}

func TestBadTablesAreRefusedWithTheirLine(t *testing.T) {
	for _, c := range []struct{ list, arg, want string }{
		{"a,b\n\"1\n\",2\n\n3\n", "{a}", "line 5 has 1 columns, and line 1 has 2"},
		{"a,b\n1,2,3\n", "{a}", "line 2 has 3 columns"},
		{"a,b\n1,\"2\n3,4\n", "{a}", "line 2: extraneous or missing"},
		{"a,b\n5\" disk,2\n", "{a}", "line 2: bare"},
		{"a;b\n1;2\n", "{1}", "line 1 has no ',', but has ';'"},
		{"a,b\r1,\"2\"\r3,4", "{a}", "only line has carriage returns"},
		{"a,b\n1,2\na,b\n", "{a}", "line 3 repeats the header"},
		{"a,b\n1,\x00\n", "{a}", "line 2 has a NUL"},
		{"\na,b\n1,2\n", "{c}", `{c} is not a column: the header, on line 2, has ["a" "b"]`},
		{"a,b\n1,2\n", "{3}", "{3} is not a column: line 1 has {1} to {2}"},
		{"a,b\n1,2\n", "{0}", "{0} is not a column"},
		{"a,a\n1,2\n", "{a}", `two columns called "a"`},
		{"a,b\n,2\n", "{a}", "names no program"},
	} {
		if got, err := commands(c.list, ',', c.arg); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %s: got %q, %v", c.list, c.arg, got, err)
		}
	}
}
