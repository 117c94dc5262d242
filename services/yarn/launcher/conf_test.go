package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config"
)

func TestAMasterGetsTheNodesHadoopSettingsButWeftsAddresses(t *testing.T) {
	home := t.TempDir()
	err := errors.Join(os.MkdirAll(confDir(home), 0o700),
		os.WriteFile(filepath.Join(confDir(home), siteName), []byte("the old ResourceManager"), 0o600),
		os.WriteFile(filepath.Join(confDir(home), "hdfs-site.xml"), []byte("a name service"), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	shown := func(env map[string]string) string {
		t.Setenv(confDirVariable, "")
		os.Unsetenv(confDirVariable)
		for name, value := range MasterEnv(config.Yarn{Host: "gw.example", MasterPort: 8030, Env: env}) {
			t.Setenv(name, value)
		}
		c := container{dir: t.TempDir(), node: "a:8041", defaults: defaultHomes(), fixed: map[string]string{}}
		if err := errors.Join(c.readTokens(), c.writeHadoopConf()); err != nil {
			t.Fatal(err)
		}
		cmd, err := c.prepare("cat $HADOOP_CONF_DIR/*")
		if err != nil {
			t.Fatal(err)
		}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	got := shown(map[string]string{"HADOOP_HOME": home})
	if !strings.HasPrefix(got, "a name service<?xml") || !strings.Contains(got, "scheduler.address</name><value>gw.example:8030<") {
		t.Errorf("it got %q", got)
	}
	if got := shown(map[string]string{confDirVariable: confDir(home)}); got != "a name servicethe old ResourceManager" {
		t.Errorf("with a folder in yarn.env, it got %q", got)
	}
}
