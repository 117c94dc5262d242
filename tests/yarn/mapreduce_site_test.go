//go:build yarn

package yarn

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

// hadoopSite is a cluster on whose nodes a Hadoop is installed.
type hadoopSite struct {
	site
	dist hadoop.Dist
	dir  string       // the test's own, where Hadoop's default file system has it
	hdfs *hdfs.Client // the superuser's, if HDFS is the default file system
}

// startHadoop starts a cluster whose jobs are staged and run on local files.
func startHadoop(t *testing.T, dist hadoop.Dist, o cluster.Options) hadoopSite {
	t.Helper()
	t.Parallel()
	if o.Yarn == nil {
		o.Yarn = &cluster.YarnOptions{}
	}
	env := dist.Env()
	if slices.Contains(o.Env, "HADOOP_HOME="+dist.Home) { // the nodes know it themselves
		delete(env, "HADOOP_HOME")
	}
	env["JAVA_TOOL_OPTIONS"] = hadoop.QuickStart
	maps.Copy(env, o.Yarn.Env)
	o.Yarn.Env = env
	return hadoopSite{site{cluster.Start(t, o), t}, dist, t.TempDir(), nil}
}

// hadoop starts one of Hadoop's programs, by its class's name below org.apache.hadoop.
func (s hadoopSite) hadoop(class string, args ...string) *program {
	s.t.Helper()
	java, options := s.dist.Java()
	return s.spawn(nil, java, slices.Concat(options, []string{"-cp", s.dist.ClassPath(s.Gateway.HadoopConf), "org.apache.hadoop." + class}, args)...)
}

// jobSettings keep a job's files in the test's folder.
func (s hadoopSite) jobSettings(more []string) []string {
	return append([]string{"-Dyarn.app.mapreduce.am.staging-dir=" + s.path("staging")}, more...)
}

// example starts one of Hadoop's example jobs, as `hadoop jar` does. Settings come first among its arguments.
func (s hadoopSite) example(name string, args ...string) *program {
	s.t.Helper()
	return s.hadoop("util.RunJar", append([]string{s.dist.Jar("mapreduce-examples"), name}, s.jobSettings(args)...)...)
}

// streaming starts a streaming job.
func (s hadoopSite) streaming(args ...string) *program {
	s.t.Helper()
	return s.hadoop("util.RunJar", append([]string{s.dist.Jar("streaming")}, s.jobSettings(args)...)...)
}

func (s hadoopSite) path(name string) string { return filepath.Join(s.dir, name) }

// input makes a folder with a file for each text, and so a map for each.
func (s hadoopSite) input(texts ...string) string {
	for i, text := range texts {
		s.write("in/"+strconv.Itoa(i), text)
	}
	return s.path("in")
}

// output returns the sorted lines of a job's output.
func (s hadoopSite) output(name string) string {
	var lines []string
	for _, part := range s.parts(name) {
		lines = slices.AppendSeq(lines, strings.Lines(part))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// counter returns one of those that a job's client has printed, or 0.
func counter(said, name string) int {
	found := regexp.MustCompile(`(?m)^\s+` + regexp.QuoteMeta(name) + `=(\d+)$`).FindStringSubmatch(said)
	if found == nil {
		return 0
	}
	return must(strconv.Atoi(found[1]))
}
