package expect

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// GatewayIn checks that the folder for Hadoop's clients names the gateway's addresses.
func GatewayIn(t *testing.T, g cluster.Gateway) {
	t.Helper()
	settings := hadoopSettings(t, g.HadoopConf)
	for name, want := range map[string]string{
		"yarn.resourcemanager.address": g.Client, "yarn.resourcemanager.scheduler.address": g.Master, "yarn.web-proxy.address": g.Proxy,
		"fs.defaultFS": "file:///",
	} {
		if settings[name] != want {
			t.Errorf("%s is %q, want %q", name, settings[name], want)
		}
	}
}

// hadoopSettings reads a folder as Hadoop's clients would.
func hadoopSettings(t *testing.T, dir string) map[string]string {
	t.Helper()
	settings := map[string]string{}
	for _, name := range []string{"core-site.xml", "yarn-site.xml"} {
		var site struct {
			XMLName    xml.Name `xml:"configuration"`
			Properties []struct {
				Name  string `xml:"name"`
				Value string `xml:"value"`
			} `xml:"property"`
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = xml.Unmarshal(text, &site)
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range site.Properties {
			settings[p.Name] = p.Value
		}
	}
	return settings
}
