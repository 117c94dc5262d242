package launcher

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/status"
)

// What is made in the container's folder. Spark expects tmp.
const (
	scriptName = "launch_container.sh"
	tokensName = "container_tokens"
	logsName   = ".yarn-logs"
	localName  = ".yarn-local"
	tmpName    = "tmp"
)

// Run runs the command of a [Launch] in this container, and returns how it ended.
func Run(ctx context.Context, command string, stdout, stderr io.Writer) (status.Exit, error) {
	dir, err := plainPath()
	if err != nil {
		return 0, err
	}
	c := container{dir: dir, defaults: defaultHomes(), fixed: map[string]string{}, node: os.Getenv(nodeVariable)}
	if err := c.readTokens(); err != nil {
		return 0, err
	}
	if c.node == "" {
		m, welcome, err := connectAsMaster(ctx)
		if err != nil {
			return 0, fmt.Errorf("get the master's token from the gateway: %w", err)
		}
		defer m.Close()
		go sendHeartbeats(ctx, m)
		c.addMasterSettings(welcome)
		if err := c.writeHadoopConf(); err != nil {
			return 0, fmt.Errorf("write the master's Hadoop settings: %w", err)
		}
	}
	cmd, err := c.prepare(command)
	if err != nil {
		return 0, err
	}
	logs, err := forward(c.path(logsName), stdout, stderr)
	if err != nil {
		return 0, err
	}
	defer logs.finish()

	// The node signals every process of a container. This one stays for the last output, and the exit status.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	// What the command does not redirect takes the same pipes, or it could overtake what was written before.
	cmd.Stdout, cmd.Stderr = logs.held["stdout"], logs.held["stderr"]
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, err
	}
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		return 128 + status.Exit(wait.Signal()), nil
	}
	if !cmd.ProcessState.Success() && strings.Contains(command, mapReduceMaster) {
		explainMissingHadoop(cmd.Environ(), stderr)
	}
	return status.Exit(cmd.ProcessState.ExitCode()), nil
}

const mapReduceMaster = "org.apache.hadoop.mapreduce.v2.app.MRAppMaster"

// explainMissingHadoop says nothing if Hadoop's jars are where its default class path has them. The hadoop in PATH
// may be only a script that leads to them.
func explainMissingHadoop(env []string, to io.Writer) {
	cause := "this node's manager has no HADOOP_HOME, and no hadoop in its PATH"
	for _, pair := range env {
		if home, ok := strings.CutPrefix(pair, "HADOOP_MAPRED_HOME="); ok {
			jars := filepath.Join(home, "share", "hadoop")
			_, err := os.Stat(jars)
			if err == nil {
				return
			}
			cause = fmt.Sprintf("Hadoop's jars should be in %s: %v", jars, errors.Unwrap(err))
		}
	}
	fmt.Fprintf(to, "weft: if a class was not found: %s; export HADOOP_HOME before you start the node, or set HADOOP_HOME in yarn.env\n", cause)
}

// plainPath returns a path to the container's folder that needs no quotes, since YARN's commands give it none.
func plainPath() (string, error) {
	dir := os.Getenv("WEFT_CONTAINER_DIR")
	switch {
	case dir == "":
		return "", errors.New("this is for a node to run, in a container")
	case !strings.ContainsAny(dir, " \t\n\"'`$\\&|;<>()*?[{,:"):
		return dir, nil
	case runtime.GOOS == "linux":
		return fmt.Sprintf("/proc/%d/cwd", os.Getpid()), nil
	}
	return "", fmt.Errorf("YARN's commands cannot run in %q; give the node a node.dir with no spaces or punctuation", dir)
}

type container struct {
	dir, node string
	creds     *hadooppb.Credentials
	defaults  []string          // variables that anything overrides
	fixed     map[string]string // variables that the application cannot override
}

func (c *container) path(name string) string { return filepath.Join(c.dir, name) }

func (c *container) readTokens() error {
	file, err := base64.StdEncoding.DecodeString(os.Getenv(tokensVariable))
	if err == nil {
		c.creds, err = tokens.ReadFile(file)
	}
	return err
}

// addMasterSettings adds what only a master gets.
func (c *container) addMasterSettings(welcome *hadooppb.WelcomeReply) {
	c.node = wire.Address(welcome.GetNode())
	c.creds.Tokens = append(c.creds.Tokens, &hadooppb.Credentials_Entry{Alias: new(""), Token: welcome.GetToken()})
	c.fixed["APPLICATION_WEB_PROXY_BASE"] = "/proxy/" + os.Getenv("WEFT_APP_ID")
	c.fixed["APP_SUBMIT_TIME_ENV"] = strconv.FormatInt(welcome.GetSubmittedAt(), 10)
}

func (c *container) prepare(command string) (*exec.Cmd, error) {
	host, port, err := net.SplitHostPort(c.node)
	if err != nil {
		return nil, err
	}
	maps.Copy(c.fixed, map[string]string{
		"CONTAINER_ID": os.Getenv("WEFT_CONTAINER_ID"), "NM_HOST": host, "NM_PORT": port, "NM_HTTP_PORT": port,
		"LOCAL_DIRS": c.path(localName), "LOCAL_USER_DIRS": c.path(localName), "LOG_DIRS": c.path(logsName),
		"LOGNAME": os.Getenv("USER"), "PWD": c.dir, "MALLOC_ARENA_MAX": "4", "HADOOP_TOKEN_FILE_LOCATION": c.path(tokensName),
	})
	cmd := exec.Command("bash", scriptName)
	cmd.Dir, cmd.Env = c.dir, c.defaults
	own := map[string]string{"JVM_PID": "$$"} // exec keeps the shell's
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		if name, ok := strings.CutPrefix(name, ownPrefix); ok {
			own[name] = value
		} else if !strings.HasPrefix(name, "WEFT_YARN_") {
			cmd.Env = append(cmd.Env, pair)
		}
	}
	for name, value := range c.fixed {
		delete(own, name)
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, errors.Join(
		os.MkdirAll(c.path(tmpName), 0o700), makeLocalDir(c.path(localName)), os.Mkdir(c.path(logsName), 0o700),
		os.WriteFile(c.path(tokensName), tokens.File(c.creds), 0o600),
		os.WriteFile(c.path(scriptName), []byte(script(command, own, c.path(logsName))), 0o600),
		linkWildcards(c.dir),
	)
}
