package hadoopconf

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func load(t *testing.T, files map[string]string) (Settings, error) {
	dir := t.TempDir()
	for name, lines := range files {
		text := `<?xml version="1.0"?><configuration xmlns:xi="http://www.w3.org/2001/XInclude">`
		for line := range strings.Lines(lines) {
			if name, value, _ := strings.Cut(line, "="); !strings.Contains(name, "<") {
				line = "<property><name>" + name + "</name><value>" + value + "</value><final>true</final></property>"
			}
			text += line
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"</configuration>"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(dir)
}

func TestEachNameServiceHasItsOwnNameNodes(t *testing.T) {
	s, err := load(t, map[string]string{
		"core-site.xml": "fs.default.name=hdfs://${main}/\nmain=one\nloop=${back}x\nback=${loop}${user.name}",
		"hdfs-site.xml": `dfs.ha.namenodes.one= a, b
			dfs.namenode.rpc-address.one.a=n1:9000
			dfs.namenode.rpc-address.one.b=n2
			dfs.ha.namenodes.half=a
			<xi:include href="none.xml"><xi:fallback/></xi:include><xi:include href="more.xml"/>`,
		"more.xml": "dfs.namenode.rpc-address.two=n3:1",
	})
	if err != nil {
		t.Fatal(err)
	}
	for authority, want := range map[string]string{
		"": "n1:9000 n2:8020", "one": "n1:9000 n2:8020", "one:8020": "n1:9000 n2:8020", "two": "n3:1", "two:5": "two:5", "host": "host:8020", "[::1]": "[::1]:8020",
		"half": "hdfs-site.xml lacks dfs.namenode.rpc-address.half.a",
	} {
		addresses, err := s.NameNodes(authority)
		if err != nil {
			addresses = []string{err.Error()}
		}
		if got := strings.Join(addresses, " "); got != want {
			t.Errorf("%q gives %q, want %q", authority, got, want)
		}
	}
}

func TestSettingsThatCannotBeUsedAreRefused(t *testing.T) {
	for core, want := range map[string]string{
		"":                         "fs.defaultFS",
		"fs.defaultFS=viewfs://a/": "not like hdfs://",
		"fs.defaultFS=hdfs://a\nhadoop.security.authentication=kerberos": "Kerberos",
		"<unclosed>":                         "core-site.xml",
		`<xi:include href="core-site.xml"/>`: "include each other",
		`<xi:include href="none.xml"/>`:      "none.xml",
	} {
		s, err := load(t, map[string]string{"core-site.xml": core})
		if err == nil {
			err = s.Check()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", core, err, want)
		}
	}
}
