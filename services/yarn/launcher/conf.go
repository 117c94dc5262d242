package launcher

import (
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/config"
)

const (
	confName = ".yarn-conf"
	siteName = "yarn-site.xml"

	confDirVariable = "HADOOP_CONF_DIR"
	siteVariable    = "WEFT_YARN_SITE" // the text of a master's yarn-site.xml
)

// MasterEnv returns the variables that a master inherits.
func MasterEnv(y config.Yarn) map[string]string {
	address := func(port int) string { return net.JoinHostPort(y.Host, strconv.Itoa(port)) }
	var site strings.Builder
	site.WriteString(xml.Header + "<configuration>\n")
	for _, property := range [][2]string{ // a host's name needs no escapes
		{"yarn.resourcemanager.address", address(y.Port)},
		{"yarn.resourcemanager.scheduler.address", address(y.MasterPort)},
		{"yarn.web-proxy.address", address(y.ProxyPort)},
		{"yarn.resourcemanager.connect.retry-interval.ms", "1000"},
		{"yarn.client.nodemanager-connect.retry-interval-ms", "2000"},
		{"yarn.client.nodemanager-connect.max-wait-ms", "40000"},
	} {
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", property[0], property[1])
	}
	env := map[string]string{siteVariable: site.String() + "</configuration>\n"}
	maps.Copy(env, y.Env)
	return env
}

// writeHadoopConf gives a master the settings of the node's Hadoop, but with a yarn-site.xml that leads to the gateway.
// Spark and MapReduce send their client's settings along, but others, such as Flink, look for the ResourceManager there.
// A folder that yarn.env names is left as it is.
func (c *container) writeHadoopConf() error {
	site, home := os.Getenv(siteVariable), hadoopHome()
	if site == "" || os.Getenv(confDirVariable) != "" {
		return nil
	}
	dir := c.path(confName)
	err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, siteName), []byte(site), 0o600))
	if home != "" {
		files, _ := os.ReadDir(confDir(home)) // a Hadoop need have none
		for _, file := range files {
			if name := file.Name(); name != siteName {
				err = errors.Join(err, os.Symlink(filepath.Join(confDir(home), name), filepath.Join(dir, name)))
			}
		}
	}
	c.defaults = append(c.defaults, confDirVariable+"="+dir)
	return err
}
