package clusterdir

import (
	"encoding/xml"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/ids"
)

// HadoopConf returns the folder that Hadoop's clients take as HADOOP_CONF_DIR. It holds no secret.
func (d Dir) HadoopConf() string { return d.join("hadoop-conf") }

// DevPorts returns the file in which `weft dev` notes the ports of the Hadoop gateway and of its nodes.
func (d Dir) DevPorts() string { return d.join("dev.ports") }

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

// WriteHadoopConf writes the files that lead Hadoop's clients to the gateway. Other files in the folder stay.
func (d Dir) WriteHadoopConf(y config.Yarn) error {
	storage, err := storageSettings(y.HDFS)
	if err == nil && len(storage.hdfs) > 0 {
		err = d.writeSiteXML("hdfs-site.xml", storage.hdfs)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		d.writeLogSettings(),
		d.writeSiteXML("yarn-site.xml", []property{
			{"yarn.resourcemanager.address", Address{y.Host, y.Port}.String()},
			{"yarn.resourcemanager.scheduler.address", Address{y.Host, y.MasterPort}.String()},
			{"yarn.web-proxy.address", Address{y.Host, y.ProxyPort}.String()},
			// For `yarn logs` and `yarn top`. The gateway makes aggregated logs of what Weft has stored, as they are read.
			{"yarn.resourcemanager.webapp.address", Address{y.Host, y.ProxyPort}.String()},
			{"yarn.nodemanager.remote-app-log-dir", "webhdfs://" + Address{y.Host, y.ProxyPort}.String() + "/logs"},
			{"yarn.nodemanager.remote-app-log-dir-include-older", "false"},
			// Hadoop's own 30 s and 10 s would be most of what a restart of the gateway costs.
			{"yarn.resourcemanager.connect.retry-interval.ms", "1000"},
			{"yarn.client.nodemanager-connect.retry-interval-ms", "2000"},
			// Hadoop divides this by the interval for its number of tries. A master makes them all, at some seconds each,
			// before it reruns a task from a dead host.
			{"yarn.client.nodemanager-connect.max-wait-ms", "40000"},
		}),
		d.writeSiteXML("mapred-site.xml", append(storage.mapred, []property{
			{"mapreduce.framework.name", "yarn"},
			// The gateway is the history server. A master leaves its history file in its own folder, from which Weft keeps it.
			// The way there is a mount, since a master takes a file:// path for one on the default file system's host.
			{"mapreduce.jobhistory.address", Address{y.Host, y.Port}.String()},
			{"mapreduce.jobhistory.jhist.format", "json"},
			{"mapreduce.jobhistory.intermediate-done-dir", "viewfs://weft-node/local${user.dir}/job-history"},
			{"fs.viewfs.mounttable.weft-node.link./local", "file:///"},
			// Reducers then wait out a restart of a node manager, and do not have its maps run again.
			{"mapreduce.reduce.shuffle.fetch.retry.enabled", "true"},
			// A second attempt keeps only the finished tasks that the first had written down, by default every 30 s.
			{"yarn.app.mapreduce.am.history.complete-event-flush-timeout", "500"},
			// Weft grants at once, so Hadoop's own 1 s, 1 s and 5 s would be most of what a slot or a client waits for.
			{"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100"},
			{"mapreduce.client.progressmonitor.pollinterval", "250"},
			{"mapreduce.client.completion.pollinterval", "250"},
		}...)),
		d.writeSiteXML("core-site.xml", append(storage.core, []property{
			{"hadoop.security.authentication", "simple"},
			{"ipc.client.fallback-to-simple-auth-allowed", "true"},
		}...)),
	)
}

// logSettings are needed because a MapReduce client logs all that it has to say: progress, the outcome and counters.
const logSettings = `# You may edit this file. Hadoop's scripts set hadoop.root.logger from HADOOP_ROOT_LOGGER.
hadoop.root.logger=INFO,console
log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
`

// writeLogSettings leaves any that are there.
func (d Dir) writeLogSettings() error {
	path := filepath.Join(d.HadoopConf(), "log4j.properties")
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return update(path, []byte(logSettings))
}

func (d Dir) writeSiteXML(name string, properties []property) error {
	text, err := xml.MarshalIndent(struct {
		XMLName    xml.Name   `xml:"configuration"`
		Comment    string     `xml:",comment"`
		Properties []property `xml:"property"`
	}{Comment: " You may edit this file, unless weft dev made it, which rewrites it at each start. ", Properties: properties}, "", "  ")
	if err != nil {
		return err
	}
	return update(filepath.Join(d.HadoopConf(), name), []byte(xml.Header+string(text)+"\n"))
}

// yarnKeys is the section yarn of the services' file.
type yarnKeys struct {
	Host       string     `yaml:"host"`
	Listen     string     `yaml:"listen,omitempty"`
	Port       int        `yaml:"port"`
	MasterPort int        `yaml:"master_port"`
	ProxyPort  int        `yaml:"proxy_port"`
	NodePort   int        `yaml:"node_port"`
	Networks   []string   `yaml:"networks,flow,omitempty"`
	Users      []ids.User `yaml:"users,flow"`
	HDFS       string     `yaml:"hdfs,omitempty"`
}

func (p Plan) yarnSection() (*yaml.Node, error) {
	var section yaml.Node
	y := p.Yarn
	keys := yarnKeys{Host: y.Host, Port: y.Port, MasterPort: y.MasterPort, ProxyPort: y.ProxyPort, NodePort: y.NodePort, Users: y.Users, HDFS: y.HDFS}
	if y.Listen != y.Host {
		keys.Listen = y.Listen
	}
	for _, network := range y.Networks {
		keys.Networks = append(keys.Networks, network.String())
	}
	return &section, section.Encode(keys)
}

// yarnText writes the section under its name.
func yarnText(section any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(map[string]any{"yarn": section}), encoder.Close())
	return text.String(), err
}

// yarnForNodes returns the section without what is the gateway's own business.
func yarnForNodes(section *yaml.Node) (string, error) {
	var keys map[string]any
	if err := section.Decode(&keys); err != nil || len(keys) == 0 {
		return "", err
	}
	maps.DeleteFunc(keys, func(key string, _ any) bool { return slices.Contains([]string{"users", "env"}, strings.ToLower(key)) })
	return yarnText(keys)
}
