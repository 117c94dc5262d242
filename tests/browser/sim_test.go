package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// simulate writes a scenario's page, alone in a folder, and opens it.
func simulate(t *testing.T, scenario string) *tab {
	browser, file, dir := chromium(t), filepath.Join(t.TempDir(), "scenario.yaml"), t.TempDir()
	must(t, os.WriteFile(file, []byte(scenario), 0o600))
	if result := cluster.Run(t, cluster.Command(t, "sim", file, "--html", filepath.Join(dir, "run.html"))); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	p := newTab(t, browser, "file://"+dir)
	p.visit("/run.html")
	return p
}

func TestSimulationPage(t *testing.T) {
	t.Parallel()
	p := simulate(t, fmt.Sprintf(`
nodes: [{name: n, count: 2, resources: {memory: 8G, vcores: 8}}]
queues: [{name: prod, weight: 3}, {name: dev}]
apps:
  - {name: %q, queue: prod, tasks: [{count: 1200, duration: 1s}]}
  - {name: b, queue: dev, tasks: [{count: 40, duration: 10s}]}
`, markup))
	p.see(".figures", "1m 40s", "100%", "1,240")
	p.see(card("Applications")+" svg", markup, "150 of 1,200 tasks", "dev · 40 tasks")
	p.focus(card("Use by queue") + " .plot")
	p.press(kb.ArrowRight)
	p.see(".tip", "prod12", "dev4", "Total16")
	p.click("[value=memory_mib]")
	p.see(card("Use by queue")+" svg", "Capacity 16 GiB")
	p.fitsAPhone()
	if n := p.asked("file:"); n != 1 || eval[bool](p, `Boolean(document.getElementById('made'))`) {
		t.Errorf("the page read %d files, or a name became markup", n)
	}
}
