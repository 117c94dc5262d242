package clusterdir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/config/hadoopconf"
)

func TestClientsGetTheDefaultFileSystemAndNoSecret(t *testing.T) {
	old, text := t.TempDir(), "<configuration>"
	for _, name := range []string{"fs.defaultFS", "dfs.nameservices", "dfs.ssl.password", "fs.s3a.access.key", "mapreduce.jobhistory.address", "yarn.app.mapreduce.am.staging-dir"} {
		text += "<property><name>" + name + "</name><value>hdfs://old</value></property>"
	}
	if err := os.WriteFile(filepath.Join(old, "core-site.xml"), []byte(text+"</configuration>"), 0o600); err != nil {
		t.Fatal(err)
	}
	for place, want := range map[string]string{
		"": "file:///  ${user.home}/.hadoop-yarn/staging", "hdfs://new:9000": "hdfs://new:9000  ", old: "hdfs://old hdfs://old hdfs://old",
	} {
		d := Dir(t.TempDir())
		if err := d.WriteHadoopConf(config.Yarn{Host: "gateway", HDFS: place}); err != nil {
			t.Fatal(err)
		}
		s, err := hadoopconf.Load(d.HadoopConf())
		if got := s["fs.defaultFS"] + " " + s["dfs.nameservices"] + " " + s["yarn.app.mapreduce.am.staging-dir"]; got != want || err != nil {
			t.Errorf("%q gives %q, %v", place, got, err)
		}
		if strings.Contains(s["dfs.ssl.password"]+s["fs.s3a.access.key"]+s["mapreduce.jobhistory.address"], "old") {
			t.Errorf("too much is copied: %v", s)
		}
	}
	if err := CheckHDFS(t.TempDir()); err == nil || !strings.Contains(err.Error(), "core-site.xml") {
		t.Errorf("an empty folder gives %v", err)
	}
}

func TestClientsGetLogSettingsUnlessTheyHaveTheirOwn(t *testing.T) {
	d := Dir(t.TempDir())
	path := filepath.Join(d.HadoopConf(), "log4j.properties")
	for _, want := range []string{logSettings, "mine"} {
		err := d.WriteHadoopConf(config.Yarn{Host: "gateway"})
		if got, _ := os.ReadFile(path); string(got) != want || err != nil {
			t.Fatalf("got %q, %v", got, err)
		}
		if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
