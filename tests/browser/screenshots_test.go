package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/testfile"
)

var screenshots = flag.String("screenshots", "", "write pictures of the pages to this `folder`")

func (p *tab) save(name string, picture chromedp.Action[[]byte]) {
	p.drawn()
	must(p.t, os.MkdirAll(*screenshots, 0o750))
	must(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(p, picture), 0o600))
}

func (p *tab) photograph(name string) {
	for _, scheme := range []string{"dark", "light"} {
		p.scheme(scheme)
		p.save(name+"-"+scheme, chromedp.FullScreenshot(100))
	}
	p.resize(380, 700)
	p.save(name+"-narrow", chromedp.FullScreenshot(100))
	p.resize(1280, 800)
}

// It runs real work for about a minute, so that there is something to see.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("it needs -screenshots; see make screenshots")
	}
	racks := map[string][]string{}
	for i := range 9 {
		racks[fmt.Sprint("node", i)] = []string{"--rack", fmt.Sprint("/rack", i/3+1)}
	}
	s := newSite(t, cluster.Options{Nodes: len(racks), NodeFlags: racks, Users: []string{"analytics"}, Memory: "1G", VCores: "8", Queues: `queues:
  - {name: prod, weight: 3, min: 40%, queues: [{name: etl, min: 60%, max: {memory: 4G, vcores: 25}}, {name: reports}]}
  - {name: research, weight: 2, min: 20%, max: 60%}
  - {name: default, max: 25%}
`})
	p := s.tab(t)
	p.visit("/")
	p.photograph("sign-in")
	user := s.UserConfig("analytics")
	p.signIn(s.SignIn(user).Token)
	tour := func(suffix string) {
		for name, address := range map[string]string{"cluster": "/", "queues": "/queues", "apps": "/apps", "node": "/nodes/node1"} {
			p.visit(address)
			p.photograph(name + suffix)
		}
	}
	tour("-empty")

	const task = `i=$WEFT_TASK_INDEX; echo "part $i: reading"; held=$(seq $((100000 + i * i * 7919 % 1500000))); sleep $(($0 + i * i * 7 % $1)).$((i * 3 % 10))
		if [ $i = 41 ]; then echo "part $i: the checksum is wrong" >&2; exit 1; fi; echo "part $i: done"`
	start := func(name, queue string, tasks, least, spread int) string {
		return s.detach("--config", user, "--name", name, "--queue", queue, "-n", strconv.Itoa(tasks), "--memory", "64M", "--",
			"sh", "-c", task, strconv.Itoa(least), strconv.Itoa(spread))
	}
	id := start("nightly-etl", "etl", 400, 3, 13)
	start("sweep", "research", 40, 30, 97)
	s.MustRun("run", "--config", user, "--name", "smoke-test", "--memory", "64M", "--", "true")
	p.visit("/apps/" + id)
	p.succeeded(45)
	s.MustRun("app", "fail-attempt", "--config", user, id)
	start("weekly-report", "reports", 8, 60, 31)
	p.succeeded(120)
	p.photograph("app")
	s.photographPipeline(t, p, user)
	s.MustRun("node", "drain", "node7")
	tour("")
}

func (p *tab) succeeded(tasks int) {
	p.until(script(`Number(document.querySelector('.figures > :nth-child(2) b')?.textContent) >= %s`, tasks))
}

// photographPipeline takes the README's picture: a sweep in which a few inputs fail, and the stages that wait for it.
func (s site) photographPipeline(t *testing.T, p *tab, user string) {
	dir, samples := t.TempDir(), "sample,reads\n"
	for i := range 300 {
		samples += fmt.Sprintf("S%03d,reads/S%03[1]d.fastq.gz\n", i)
	}
	align := testfile.Put(t, dir, "align", `#!/bin/sh
case $2 in
S017) kill -SEGV $$ ;;
S042 | S088) echo "align: $3: unexpected end of file" >&2; exit 1 ;;
esac
sleep $((1 + WEFT_TASK_INDEX % 3)); echo "$2: aligned"
`)
	must(t, os.Chmod(align, 0o700)) //nolint:gosec // it is a program
	stage := func(name string, args ...string) string {
		return s.detach(append([]string{"--config", user, "--name", name, "--queue", "reports", "--memory", "64M"}, args...)...)
	}
	first := stage("align", "--each", testfile.Put(t, dir, "samples.csv", samples), "--colsep", ",", "--header", "--file", align, "--retries", "1",
		"--max-running", "12", "--", "./align", "--sample", "{sample}", "{reads}")
	call := stage("call-variants", "--after-each", first, "--max-running", "6", "--", "sleep", "2")
	stage("merge", "--after", call, "--", "true")
	p.visit("/apps/" + first)
	p.succeeded(130)
	p.resize(1200, 800)
	p.resize(1200, eval[int64](p, `Math.round(document.querySelector('.tasks tr:nth-child(5)').getBoundingClientRect().bottom)`))
	p.save("readme", chromedp.CaptureScreenshot())
	p.resize(1280, 800)
	p.photograph("pipeline")
}
