package queueimport_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
	"github.com/weftrm/weft/services/weft/internal/queueimport"
)

func put(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// printed returns a configuration's queue file, and what that reads as, which must print the same.
func printed(t *testing.T, config *weftv1.QueueConfig) (string, *weftv1.QueueConfig) {
	t.Helper()
	var text, again strings.Builder
	if err := queuefile.Write(&text, config); err != nil {
		t.Fatal(err)
	}
	read, err := queuefile.Load(put(t, "queues.yaml", text.String()))
	if err != nil {
		t.Fatalf("%v, in\n%s", err, &text)
	}
	if err := queuefile.Write(&again, read); err != nil || again.String() != text.String() {
		t.Fatalf("%s\nreads as\n%s\n%v", &text, &again, err)
	}
	return text.String(), read
}

func imported(t *testing.T, xml string) string {
	t.Helper()
	config, notes, err := queueimport.Load(put(t, "in.xml", xml))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := printed(t, config)
	for _, note := range notes {
		text += fmt.Sprintln("#", note)
	}
	return text
}

func TestStories(t *testing.T) {
	for _, file := range []string{"testdata/capacity", "testdata/fair"} {
		datadriven.RunTest(t, file, func(t *testing.T, d *datadriven.TestData) string {
			t.Helper()
			return imported(t, d.Input)
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const body = "\n<allocations>\n<queue name=\"café\"><weight>2</weight></queue>\n<odd/></allocations>\n"
	declaring := func(name string) string { return `<?xml version="1.0" encoding="` + name + `"?>` + body }
	in := func(e encoding.Encoding, text string) string {
		text, err := e.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := imported(t, body)
	if !strings.Contains(want, "name: café\n    weight: 2\n") || !strings.Contains(want, "line 4: odd") {
		t.Fatal(want)
	}
	for name, xml := range map[string]string{
		"byte-order mark": in(unicode.UTF8BOM, declaring("UTF-8")),
		"CRLF":            strings.ReplaceAll(body, "\n", "\r\n"),
		"UTF-16LE":        in(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), declaring("UTF-16")),
		"UTF-16BE":        in(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), body),
		"ISO-8859-1":      in(charmap.ISO8859_1, declaring("ISO-8859-1")),
		"DOCTYPE":         `<!DOCTYPE allocations [<!ELEMENT allocations ANY>]><?xml-stylesheet href="a.xsl"?>` + body,
		"comments":        strings.Replace(body, ">2<", "><!-- was 1 --> <![CDATA[2]]> <", 1),
	} {
		if got := imported(t, xml); got != want {
			t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
		}
	}
}

func capacity(pairs ...string) string {
	var xml strings.Builder
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&xml, "<property><name>yarn.scheduler.capacity.%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + xml.String() + "</configuration>"
}

func fair(inner string) string {
	return "<allocations>\n<queue name='a'>" + inner + "</queue></allocations>"
}

var refusals = []struct{ xml, want string }{
	{"", "has no element"},
	{"queues: [{name: a}]", "outside any element"},
	{"<project/>", "starts with <configuration>"},
	{"<allocations/>\n<allocations/>", "line 2: not well-formed XML: a second top element"},
	{"<allocations>\n<queue name='a'>", "line 2: not well-formed XML: <queue> is never closed"},
	{"<?xml version='1.0'>\n<allocations/>\n", "line 1: not well-formed XML: what starts here is never closed"},
	{"<?xml version='1.0' encoding='klingon'?><allocations/>", "klingon"},
	{"<!DOCTYPE a [<!ENTITY more SYSTEM 'more.xml'>]><allocations>&more;</allocations>", "&more;"},
	{strings.Repeat("<queue>", 100), "64 deep at most"},
	{"<configuration><include href='queues.xml'/></configuration>", "xi:include is not followed"},
	{capacity("root.queues=a,b", "root.a.capacity=70", "root.b.capacity=40"), "line 2: yarn.scheduler.capacity.root.queues: the capacities of the children of root add up to 110"},
	{capacity("root.queues=a"), "add up to 0,"},
	{capacity("root.queues=a,b", "root.a.capacity=100", "root.b.capacity=1w"), "mix percentages, weights"},
	{capacity("root.queues=a,b", "root.a.capacity=50", "root.b.capacity=0w"), "mix percentages, weights"},
	{capacity("root.queues=a,b", "root.a.capacity=50", "root.b.capacity=49.94"), "add up to 99.94"},
	{capacity("root.queues=a", "root.a.capacity=100", "root.a.queues=x"), "children of root.a add up to 0,"},
	{capacity("root.queues=a", "root.a.capacity=99,5"), `line 3: yarn.scheduler.capacity.root.a.capacity: "99,5" is not a number`},
	{capacity("root.queues=a", "root.a.capacity=[memory=4GB]"), `"4GB" is not an amount of memory`},
	{capacity("root.queues=a", "root.a.capacity=${share}"), `"${share}" is not defined`},
	{capacity("root.queues=${yarn.scheduler.capacity.root.queues}"), "refer to themselves"},
	{capacity("root.queues=a", "root.a.capacity=100", "root.a.maximum-capacity=150"), "not from 0 to 100"},
	{capacity("root.queues=a", "root.a.capacity=100", "root.a.state=PAUSED"), "not RUNNING or STOPPED"},
	{fair("<weight>NaN</weight>"), `line 2: weight of root.a: "NaN" is not a number`},
	{fair("<minResources>4096 mb</minResources>"), "not in a resource form"},
	{fair("<maxResources>memory-mb=50%, vcores=4</maxResources>"), "not a percentage"},
	{fair("<queue/>"), "not a name for a queue"},
	{fair("<queue name='" + strings.Repeat("a.", 16) + "a'/>"), "16 deep"},
}

func TestANoBreakSpaceInAListIsNamed(t *testing.T) {
	got := imported(t, fair("<aclAdministerApps>ann\u00a0ops</aclAdministerApps>"))
	if want := `aclAdministerApps of root.a: approximate: "ann\u00a0ops" is one name`; !strings.Contains(got, want) {
		t.Errorf("%s\ndoes not say %s", got, want)
	}
}

func TestANameInCurlyQuotesIsPrintedSoThatItReadsBack(t *testing.T) {
	if got := imported(t, fair("<aclAdministerApps>“ann”</aclAdministerApps>")); !strings.Contains(got, `"“ann”"`) {
		t.Error(got)
	}
}

func TestSumsThatYARNAllows(t *testing.T) {
	for xml, want := range map[string]string{
		capacity("root.queues=a,b", "root.a.capacity=50", "root.b.capacity=49.96"):                "min: 49.96%",
		capacity("root.queues=a,b", "root.a.capacity=0w", "root.b.capacity=0w"):                   "weight: 0.001",
		capacity("root.queues=a", "root.a.capacity=2w", "root.a.queues=x", "root.a.x.capacity=0"): "weight: 0.001",
		capacity("root.queues=a", "root.a.capacity=0.04", "root.allow-zero-capacity-sum=true"):    "min: 0.04%",
	} {
		if got := imported(t, xml); !strings.Contains(got, want) {
			t.Errorf("%s\ngives\n%s\nwant %s", xml, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, _, err := queueimport.Load(put(t, "in.xml", c.xml))
		if _, ok := errors.AsType[*yamlfile.Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngives %v, want %s", c.xml, err, c.want)
		}
	}
}

// FuzzImport wants whatever is accepted to print as a queue file that is accepted too, with a line for each note.
func FuzzImport(f *testing.F) {
	var seeds []string
	for _, stories := range append(fuzztest.Read(f, "testdata/capacity"), fuzztest.Read(f, "testdata/fair")...) {
		for _, story := range strings.Split(stories, "\nimport\n")[1:] {
			xml, _, _ := strings.Cut(story, "----")
			seeds = append(seeds, xml)
		}
	}
	for _, c := range refusals {
		seeds = append(seeds, c.xml)
	}
	fuzztest.Files(f, "in.xml", seeds, func(t *testing.T, path string) error {
		t.Helper()
		config, notes, err := queueimport.Load(path)
		if err == nil {
			printed(t, config)
		}
		for _, note := range notes {
			if strings.ContainsAny(note.String(), "\r\n") {
				t.Errorf("%q is not one line", note)
			}
		}
		return err
	})
}
