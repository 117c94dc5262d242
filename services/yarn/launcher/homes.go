package launcher

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
)

// defaultHomes returns the variables that say where Java and Hadoop are installed, for those that yarn.env does not
// set. Commands and class paths are written in terms of them, and clients never send them.
func defaultHomes() (env []string) {
	if java := homeOf("java"); java != "" {
		env = append(env, "JAVA_HOME="+java)
	}
	hadoop := hadoopHome()
	if hadoop == "" {
		return env
	}
	for _, name := range []string{"HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME", "HADOOP_MAPRED_HOME"} {
		env = append(env, name+"="+hadoop)
	}
	return append(env, confDirVariable+"="+confDir(hadoop))
}

func hadoopHome() string { return cmp.Or(os.Getenv("HADOOP_HOME"), homeOf("hadoop")) }

func confDir(home string) string { return filepath.Join(home, "etc", "hadoop") }

// homeOf returns the folder above the bin that a program in PATH is really in, or "".
func homeOf(program string) string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	return filepath.Dir(filepath.Dir(path))
}
