// Package hadoop runs Hadoop's own programs for tests: its clients, and a real HDFS. tools/hadoop/install.sh installs them.
package hadoop

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// QuickStart has the options with which a JVM that lives for seconds uses least processor time.
const QuickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"

// Dist is an installed Hadoop.
type Dist struct {
	Home     string
	JavaHome string // "" for that of the java in PATH
}

// V3 returns Hadoop 3.4.
func V3(t testing.TB) Dist {
	t.Helper()
	return Dist{Home: installed(t, "3")}
}

// V2 returns Hadoop 2.7, with Java 8.
func V2(t testing.TB) Dist {
	t.Helper()
	return Dist{Home: installed(t, "2"), JavaHome: installed(t, "2/java")}
}

// Flink returns the folder of a distribution of Flink.
func Flink(t testing.TB) string {
	t.Helper()
	return installed(t, "flink")
}

func installed(t testing.TB, name string) string {
	t.Helper()
	folder := os.Getenv("WEFT_HADOOPS")
	if folder == "" {
		t.Fatal("set WEFT_HADOOPS to a folder that tools/hadoop/install.sh has filled")
	}
	return filepath.Join(folder, name)
}

func (d Dist) lib() string { return filepath.Join(d.Home, "share", "hadoop", "common", "lib") }

// Jar returns the jar of one of Hadoop's modules, such as streaming.
func (d Dist) Jar(module string) string {
	found, _ := filepath.Glob(filepath.Join(d.lib(), "hadoop-"+module+"-[0-9]*.jar")) // the pattern is well formed
	return found[0]
}

// ClassPath returns folders of settings, and all of Hadoop's jars.
func (d Dist) ClassPath(confDirs ...string) (path string) {
	for _, dir := range confDirs {
		path += dir + ":"
	}
	return path + filepath.Join(d.lib(), "*")
}

// Java returns the program that runs this Hadoop, and the options that Hadoop's own scripts would give it.
func (d Dist) Java() (program string, options []string) {
	if d.JavaHome != "" {
		return filepath.Join(d.JavaHome, "bin", "java"), nil
	}
	return "java", []string{"--add-opens=java.base/java.lang=ALL-UNNAMED"}
}

// Env returns the variables that say where it is installed, as for yarn.env.
func (d Dist) Env() map[string]string {
	env := map[string]string{"HADOOP_HOME": d.Home}
	if d.JavaHome != "" {
		env["JAVA_HOME"] = d.JavaHome
	}
	return env
}

// Settings is the content of a file such as core-site.xml.
type Settings map[string]string

// Write writes the file.
func (s Settings) Write(path string) error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	var file struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		file.Properties = append(file.Properties, property{name, s[name]})
	}
	text, err := xml.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// WriteLogSettings makes the programs that have dir in their class path log to standard error, as a distribution's do.
func WriteLogSettings(dir string) error {
	return os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(`log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
`), 0o600)
}
